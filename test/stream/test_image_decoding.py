import struct
import tracemalloc
import zlib
from array import array
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.stream_messages import compressed, image, saved

from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream.images import MAX_SIDE, decode_file, decode_image, split_eyes

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

Y, X = np.mgrid[:32, :48]
SMOOTH = np.dstack([220 - X, 60 + 2 * Y, 20 + X + Y]).astype(np.uint8)
GREY = SMOOTH[..., 1]


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).max()


@seeded
@given(
    order=st.sampled_from(["rgb", "bgr", "rgba", "bgra", "mono"]),
    size=st.tuples(st.integers(1, 9), st.integers(1, 9)),
    depth=st.sampled_from([1, 2]),
    padding=st.integers(0, 7),
    big_endian=st.booleans(),
    seed=st.integers(0, 99),
)
def test_raw_images_match_a_byte_by_byte_reader(order, size, depth, padding, big_endian, seed):
    channels = 1 if order == "mono" else len(order)
    pixels = np.random.default_rng(seed).integers(0, 256**depth, (*size, channels), f"u{depth}")
    pixels[0, 0] = 256**depth - 1
    msg = image(pixels, f"{order}{8 * depth}", padding, big_endian)

    def top_byte(row, column, colour):
        channel = 0 if order == "mono" else order.index(colour)
        start = row * msg.step + (column * channels + channel) * depth
        return msg.data[start if big_endian else start + depth - 1]

    rgb = decode_image(msg)
    assert rgb.dtype == np.uint8 and rgb.flags.c_contiguous
    assert rgb.tolist() == [
        [[top_byte(row, column, colour) for colour in "rgb"] for column in range(size[1])]
        for row in range(size[0])
    ]


@seeded
@given(
    encoding=st.sampled_from(["rgb8", "mono16", "yuv422", "bayer_rggb8", "bgra8", "32FC1", ""]),
    width=st.integers(0, 4),
    height=st.integers(0, 4),
    step=st.integers(0, 16),
    extra=st.integers(-1, 1),
)
def test_any_header_gives_a_picture_or_our_error(encoding, width, height, step, extra):
    data = np.zeros(max(height * step + extra, 0), np.uint8)
    fields = {"width": width, "height": height, "step": step, "data": data}
    try:
        rgb = decode_image(replace(image(GREY, encoding), **fields))
    except ToolsegError:
        return
    assert rgb.shape == (height, width, 3)


@pytest.mark.parametrize("container", [np.asarray, bytes, lambda data: array("B", data)])
def test_packed_rgb8_is_not_copied(container):
    msg = image(SMOOTH, "rgb8")
    msg.data = container(msg.data)
    assert np.shares_memory(decode_image(msg), np.frombuffer(msg.data, np.uint8))


def test_an_unset_step_means_packed_rows():
    assert difference(decode_image(replace(image(SMOOTH, "rgb8"), step=0)), SMOOTH) == 0


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_mono16_is_as_bright_whatever_the_sensors_depth(bits):
    msg = image(GREY.astype(np.uint16) << (bits - 8), "mono16")
    assert difference(decode_image(msg), np.dstack([GREY] * 3)) == 0


@pytest.mark.parametrize(
    ("encoding", "order"),
    [("yuv422", "uyvy"), ("uyvy", "uyvy"), ("yuv422_yuy2", "yuyv"), ("yuyv", "yuyv")],
)
def test_yuv_follows_bt601(encoding, order):
    bt601 = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]
    y, u, v = np.moveaxis(np.rint(SMOOTH / 255 @ np.transpose(bt601) + [16, 128, 128]), 2, 0)
    planes = {"y": [y[:, ::2], y[:, 1::2]], "u": [u[:, ::2]], "v": [v[:, ::2]]}
    packed = np.dstack([planes[letter].pop(0) for letter in order]).astype(np.uint8)
    assert difference(decode_image(image(packed.reshape(32, 48, 2), encoding, 4)), SMOOTH) <= 3


def mosaic(pattern):
    colour = np.array(["rgb".index(letter) for letter in pattern])[2 * (Y % 2) + X % 2]
    return SMOOTH[Y, X, colour]


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_is_named_from_the_first_pixel(pattern):
    raw = mosaic(pattern)
    for msg in (
        image(raw, f"bayer_{pattern}8", padding=3),
        image(raw.astype(np.uint16) * 257, f"bayer_{pattern}16", big_endian=True),
        compressed(saved(raw), f"bayer_{pattern}8; png compressed "),
    ):
        assert difference(decode_image(msg), SMOOTH) <= 3


@pytest.mark.parametrize(
    "name", ["jpeg", "jpg", "png", "", "rgb8; jpeg compressed bgr8", "bgr8; png compressed bgr8"]
)
def test_the_format_string_never_changes_the_colours(name):
    assert difference(decode_image(compressed(saved(SMOOTH), name)), SMOOTH) == 0
    assert difference(decode_image(compressed(saved(SMOOTH, "JPEG", quality=95), name)), SMOOTH) < 6


def test_grey_alpha_and_deep_files():
    grey = np.dstack([GREY] * 3)
    jpeg = compressed(saved(GREY, "JPEG", quality=95), "mono8; jpeg compressed ")
    assert difference(decode_image(jpeg), grey) <= 2
    assert difference(decode_file(saved(GREY.astype(np.uint16) * 257)), grey) == 0
    assert difference(decode_file(saved(np.dstack([SMOOTH, GREY]))), SMOOTH) == 0


def test_a_jpeg_may_be_padded_to_the_size_of_its_buffer():
    data = saved(SMOOTH, "JPEG")
    assert difference(decode_file(data + bytes(100)), decode_file(data)) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9])
def test_a_file_cut_short_is_refused_with_no_other_noise(kind, kept, capfd):
    data = saved(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8), kind)
    with pytest.raises(ToolsegError, match="damaged"):
        decode_file(data[: int(len(data) * kept)])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"encoding": "32FC1"}, "not one of rgb8"),
        ({"data": np.zeros(100, np.uint8)}, "100 bytes"),
        ({"step": 48}, "rows of 48"),
        ({"width": 0}, "empty"),
        ({"encoding": "yuv422", "width": 47}, "even width"),
        ({"width": 2**31, "height": 2**31}, "limit"),
    ],
)
def test_a_malformed_image_names_its_fault(change, cause):
    with pytest.raises(ToolsegError, match=cause):
        decode_image(replace(image(SMOOTH, "rgb8"), **change))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")  # pytest drops our filter
@pytest.mark.parametrize("side", [MAX_SIDE + 1, 11_000, 60_000])
def test_a_huge_compressed_image_is_refused_from_its_header(side):
    png, jpeg = bytearray(saved(SMOOTH)), bytearray(saved(SMOOTH, "JPEG"))
    struct.pack_into(">II", png, 16, side, side)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    tracemalloc.start()
    try:
        for data in (png, jpeg):
            with pytest.raises(ToolsegError, match="limit is 8192x8192"):
                decode_file(bytes(data))
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_8k_is_within_the_limit():
    fields = {"width": 8192, "height": 4320, "step": 3 * 8192}
    msg = replace(image(SMOOTH, "rgb8"), data=np.zeros(4320 * 3 * 8192, np.uint8), **fields)
    assert decode_image(msg).shape == (4320, 8192, 3)


@pytest.mark.parametrize("middle", [0, 1])
def test_the_eyes_of_a_side_by_side_picture_have_one_size(middle):
    left, right = split_eyes(np.hstack([SMOOTH, SMOOTH[:, :middle], 255 - SMOOTH]))
    assert difference(left, SMOOTH) == difference(right, 255 - SMOOTH) == 0
