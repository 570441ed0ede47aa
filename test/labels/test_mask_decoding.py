import cv2
import numpy as np
import pytest
from PIL import Image
from support.stream_messages import compressed, image, saved

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels.masks import decode_mask, to_classes

Y, X = np.mgrid[:48, :64]
ONES = (abs(X - 2 * Y + 10) < 17).astype(np.uint8)
MASK = ONES * 255
CLASSES = (ONES * (1 + X // 22)).astype(np.uint8)
FULL, NONE = np.full_like(MASK, 255), np.zeros_like(MASK)


def palette(indices, colours):
    picture = Image.frombytes("P", indices.shape[::-1], indices.tobytes())
    picture.putpalette(colours)
    return picture


FORMS = {
    "0/1": ONES,
    "0/255": MASK,
    "one bit": ONES > 0,
    "class ids": CLASSES,
    "spread class ids": CLASSES * 85,
    "16-bit": ONES.astype(np.uint16) * 65535,
    "16-bit class ids": CLASSES.astype(np.uint16),
    "white RGB": np.dstack([MASK] * 3),
    "dim blue RGB": np.dstack([NONE, NONE, ONES]),
    "RGB classes": np.array([[0, 0, 0], [128, 0, 0], [0, 255, 0], [0, 0, 64]], np.uint8)[CLASSES],
    "opaque RGBA": np.dstack([MASK, NONE, NONE, FULL]),
    "RGBA with alpha unset": np.dstack([MASK, MASK, MASK, NONE]),
    "white on a clear layer": np.dstack([FULL, FULL, FULL, MASK]),
    "black on a clear layer": np.dstack([NONE, NONE, NONE, MASK]),
    "grey and alpha": np.dstack([MASK, FULL]),
    "palette": palette(CLASSES, [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0]),
    "palette with a coloured background": palette(ONES, [68, 1, 84, 253, 231, 37]),
    "palette with white first": palette(1 - ONES, [255, 255, 255, 0, 0, 0]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_to_save_a_mask_gives_the_same_one(form):
    mask = decode_mask(saved(FORMS[form]))
    assert mask.dtype == np.uint8
    assert np.array_equal(mask, MASK)


@pytest.mark.parametrize("quality", [50, 75, 100])
def test_jpeg_ringing_is_not_instrument_even_when_saved_again_as_png(quality):
    jpeg = saved(MASK, "JPEG", quality=quality)
    ringing = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert ringing[MASK == 0].any()
    assert np.array_equal(decode_mask(jpeg), MASK)
    assert np.array_equal(decode_mask(saved(ringing)), MASK)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_empty_and_full_masks_stay_so(kind):
    assert not decode_mask(saved(NONE, kind)).any()
    assert decode_mask(saved(FULL, kind)).all()


def test_a_blank_layer_is_empty():
    assert not to_classes(np.dstack([FULL, FULL, FULL, NONE])).mask.any()


@pytest.mark.parametrize(
    "msg",
    [
        image(ONES, "mono8", padding=3),
        image(CLASSES, "8UC1"),
        image(CLASSES.astype(np.uint16), "mono16", big_endian=True),
        image(CLASSES.astype(np.int32), "32SC1"),
        image(ONES * np.float32(0.7) + np.float32(0.1), "32FC1"),
        image(FORMS["RGB classes"], "bgr8"),
        compressed(saved(ONES), "mono8; png compressed "),
    ],
)
def test_masks_in_messages(msg):
    assert np.array_equal(decode_mask(msg), MASK)


def test_what_is_no_mask_is_refused():
    with pytest.raises(ToolsegError, match="shape"):
        to_classes(np.zeros((4, 4, 7)))
    with pytest.raises(ToolsegError, match="cut short"):
        decode_mask(saved(CLASSES)[:-60])
