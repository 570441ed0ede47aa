import os
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from support import bags
from support.bags import labelled, read_frames, save_image
from support.videos import encode, flat, index_of, number_of, numbered, write_video

from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings import ReadOptions, VideoWriter, open_recording, open_recordings
from toolseg_ros.stream import JointLayout


@pytest.mark.parametrize(("size", "stored"), [((64, 32), (32, 64)), ((35, 21), (22, 36))])
def test_the_writer_is_read_by_another_library(tmp_path, size, stored):
    capture = cv2.VideoCapture(str(write_video(tmp_path / "a.mp4", 3, 29.97, size)))
    pictures = [capture.read()[1][..., ::-1] for _ in range(3)]
    assert not capture.read()[0]
    assert capture.get(cv2.CAP_PROP_FPS) == pytest.approx(29.97, abs=0.01)
    assert pictures[0].shape[:2] == stored
    np.testing.assert_allclose(pictures[2][4, 4], flat(2)[0, 0], atol=6)


def test_the_writer_fits_a_new_size_into_the_first(tmp_path):
    with VideoWriter(tmp_path / "a.mp4", None) as writer:
        writer.write(flat(0))
        writer.write(flat(9, (100, 100)))
    second = read_frames(tmp_path / "a.mp4")[1].rgb
    assert (second.shape, index_of(second[:, 20:44])) == ((32, 64, 3), 9)
    assert second[:, :12].max() < 10


def test_frames_are_named_by_number(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    path = write_video(tmp_path / "é 12:30 %d?.MP4", 12).name
    recording, frames = open_recording(path), read_frames(path)
    assert [(f.name, index_of(f.rgb)) for f in frames] == [(str(i), i) for i in range(12)]
    assert [frame.starts_window for frame in frames] == [True] + [False] * 11
    assert (recording.frame_count, recording.rate) == (12, 25)
    assert not caplog.messages


SIZE = (64, 32)
B_FRAMES = {"x264-params": "bframes=3:b-adapt=0:keyint=8:scenecut=0"}
MPEG2 = {"codec": "mpeg2video", "bf": "2", "b": "2M"}
CONTAINERS = {
    "a.mp4": {"muxer": {"movflags": "faststart"}, **B_FRAMES},
    "fragments.mp4": {"muxer": {"movflags": "empty_moov+frag_keyframe"}, **B_FRAMES},
    "a.mkv": B_FRAMES,
    "mjpeg.mkv": {"codec": "mjpeg"},
    "streamed.mkv": {"muxer": {"live": "1"}, **B_FRAMES},
    "a.webm": {"codec": "libvpx", "deadline": "realtime", "b": "1M"},
    "a.avi": {"codec": "mpeg4", "b": "2M"},
    "mjpeg.avi": {"codec": "mjpeg"},
    "a.ts": B_FRAMES,
    "a.m2ts": B_FRAMES,
    "mpeg2.ts": MPEG2,
    "a.mpg": MPEG2,
    "a.vob": MPEG2,
    "a.mxf": MPEG2,
    "a.flv": B_FRAMES,
    "a.wmv": {"codec": "wmv2", "b": "2M"},
    "a.ogv": {
        "codec": "libvpx",
        "deadline": "realtime",
        "b": "1M",
        "muxer": {"page_duration": "1000"},
    },
    "a.ivf": {"codec": "libvpx", "deadline": "realtime", "b": "1M"},
    "a.nut": {"codec": "ffv1"},
    "a.y4m": {"codec": "rawvideo"},
    "a.gif": {"codec": "gif"},
    "a.h264": {"bf": "0"},
    "a.mjpeg": {"codec": "mjpeg"},
}


def write(path, numbers, **looks):
    return encode(path, [numbered(n, **looks) for n in numbers], **CONTAINERS[path.name])


def numbers_in(path, only=None):
    """Pair each frame's name with the number that it shows."""
    frames = open_recording(path).frames(JointLayout(()), only)
    return [(int(frame.name), number_of(frame.rgb)) for frame in frames]


def same(numbers):
    return [(number, number) for number in numbers]


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_whole_and_cut_off(tmp_path, caplog, name):
    path = write(tmp_path / name, range(20))
    assert numbers_in(path) == same(range(20))
    assert numbers_in(path, lambda name: name in ("7", "18")) == same([7, 18])
    assert not caplog.messages
    size = path.stat().st_size
    for share in (0.79, 0.73, 0.62):
        os.truncate(path, int(share * size))
        caplog.clear()
        found = numbers_in(path)
        assert 3 < len(found) < 20
        assert found == same(name for name, _ in found)
        assert len(caplog.messages) == 1
        assert f"{name} is cut off" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CONTAINERS if name != "a.gif"])
def test_files_joined_end_to_end(tmp_path, caplog, name):
    path = tmp_path / name
    path.write_bytes(b"".join(write(path, range(n, n + 20)).read_bytes() for n in (0, 20)))
    assert open_recording(path).frame_count == 40
    assert numbers_in(path) == same(range(40))
    assert numbers_in(path, lambda name: name in ("19", "25")) == same([19, 25])
    assert not caplog.messages


@pytest.mark.parametrize("name", ["a.mpg", "mpeg2.ts", "a.ts", "a.mkv", "a.mp4"])
@pytest.mark.parametrize("size", [(96, 64), (192, 96)])
def test_a_join_starts_a_window_whatever_the_parts(tmp_path, name, size):
    """Plain frames are so small that MPEG stores the time of only a few."""
    path = tmp_path / name
    first = write(path, range(13), noisy=False).read_bytes()
    path.write_bytes(first + write(path, range(13, 40), noisy=False, size=size).read_bytes())
    assert numbers_in(path) == same(range(40))
    frames = read_frames(path)
    assert [frame.name for frame in frames if frame.starts_window] == ["0", "13"]
    assert frames[-1].rgb.shape[1::-1] == size


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_an_unreadable_last_part_costs_only_itself(tmp_path, caplog, name):
    path = write(tmp_path / name, range(3))
    path.write_bytes(path.read_bytes() + path.read_bytes()[:60])
    assert numbers_in(path) == same(range(3))
    assert "leaving out the part joined on" in caplog.text


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts", "mpg", "flv"])
def test_sound_and_an_uneven_rate_are_no_damage(tmp_path, caplog, suffix):
    path = tmp_path / f"a.{suffix}"
    with av.open(str(path), "w") as container:
        sound = container.add_stream("mp2" if suffix == "mpg" else "aac", 48000)
        video = container.add_stream("libx264", 25, B_FRAMES, width=96, height=64)
        for number in range(20):
            frame = av.VideoFrame.from_ndarray(numbered(number), "rgb24")
            frame.pts = number + number // 3
            container.mux(video.encode(frame))
        silence = av.AudioFrame.from_ndarray(np.zeros((2, 96000), np.float32), "fltp", "stereo")
        silence.sample_rate, silence.pts = 48000, 0
        container.mux([*video.encode(None), *sound.encode(silence), *sound.encode(None)])
    assert numbers_in(path) == same(range(20))
    assert not caplog.messages


@pytest.mark.parametrize(
    ("name", "codec"), [("a.avi", "MJPG"), ("a.avi", "XVID"), ("a.mp4", "mp4v")]
)
def test_videos_from_another_writer(tmp_path, caplog, name, codec):
    writer = cv2.VideoWriter(str(tmp_path / name), cv2.VideoWriter.fourcc(*codec), 30, (96, 64))
    for number in range(8):
        writer.write(numbered(number))
    writer.release()
    assert numbers_in(tmp_path / name) == same(range(8))
    assert not caplog.messages


def test_times_in_the_order_of_storage_misnumber_nothing(tmp_path):
    raw = encode(tmp_path / "a.h264", [numbered(n) for n in range(20)], **B_FRAMES)
    with av.open(str(raw)) as source, av.open(str(tmp_path / "a.mp4"), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for place, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.stream = stream
            packet.pts = packet.dts = place * packet.duration
            target.mux(packet)
    assert numbers_in(tmp_path / "a.mp4") == same(range(20))


def test_a_damaged_frame_shifts_no_other(tmp_path, caplog):
    path = write(tmp_path / "mjpeg.mkv", range(6))
    with av.open(str(path)) as container:
        third = bytes(list(container.demux())[2])
    path.write_bytes(path.read_bytes().replace(third, bytes(len(third))))
    assert numbers_in(path) == same([0, 1, 3, 4, 5])
    assert "skipped 1 unreadable image" in caplog.text


@pytest.mark.parametrize("name", ["capture", "capture.dat", "capture.MTS"])
def test_the_contents_say_what_is_a_video(tmp_path, name):
    path = write(tmp_path / "a.ts", range(3)).rename(tmp_path / name)
    assert numbers_in(path) == numbers_in(tmp_path) == same(range(3))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.ffconcat", "ffconcat version 1.0\nfile a.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n#EXT-X-ENDLIST\n"),
        ("notes.nfo", "FFmpeg would draw this text.\n" * 100),
        ("code.ts", "const answer = 42;\n"),
    ],
    ids=range(4),
)
def test_text_and_playlists_are_no_videos(tmp_path, name, text):
    write(tmp_path / "a.ts", range(3))
    (tmp_path / name).write_text(text)
    with pytest.raises(ToolsegError, match="is not a recording"):
        open_recording(tmp_path / name)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_title_that_is_not_utf8(tmp_path, name):
    path = encode(tmp_path / name, [numbered(0)], title="S?ance", **CONTAINERS[name])
    path.write_bytes(path.read_bytes().replace(b"S?ance", "Séance".encode("latin-1")))
    assert numbers_in(path) == same([0])


def set_matrix(path, a, b, c, d):
    """Write the track's matrix, as a phone does: a stored (x, y) goes to (ax + cy, bx + dy)."""
    data = bytearray(path.read_bytes())
    entries = (round(value * 0x10000) for value in (a, b, 0, c, d, 0, 0, 0))
    struct.pack_into(">8i", data, data.index(b"tkhd") + 44, *entries)
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), lambda rgb: np.rot90(rgb, -1)),
        ((-1, 0, 0, -1), lambda rgb: np.rot90(rgb, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda rgb: rgb.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda rgb: np.rot90(rgb, 2).swapaxes(0, 1)),
    ],
)
def test_turned_and_mirrored_as_players_show_it(tmp_path, matrix, shown):
    path = write(tmp_path / "a.mp4", [5, 6])
    stored = read_frames(path)
    set_matrix(path, *matrix)
    for frame, plain in zip(read_frames(path), stored, strict=True):
        np.testing.assert_array_equal(frame.rgb, shown(plain.rgb))


@pytest.mark.parametrize("matrix", [(0, 1, -1, 0), (0, -1, 1, 0), (-1, 0, 0, -1)])
def test_another_library_turns_it_the_same_way(tmp_path, matrix):
    path = write_video(tmp_path / "a.mp4")
    set_matrix(path, *matrix)
    capture = cv2.VideoCapture(str(path))
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    assert np.abs(read_frames(path)[0].rgb.astype(int) - capture.read()[1][..., ::-1]).mean() < 4


def test_turned_by_no_right_angle(tmp_path):
    rgb = np.zeros((64, 96, 3), np.uint8)
    rgb[28:36, 64:72] = 255  # 20 pixels to the right of the centre.
    path = encode(tmp_path / "a.mp4", [rgb])
    set_matrix(path, 0.8, 0.6, -0.6, 0.8)
    spot = np.argwhere(read_frames(path)[0].rgb[..., 1] > 127).mean(axis=0)
    np.testing.assert_allclose(spot, (31.5 + 12, 47.5 + 16), atol=0.5)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize(("aspect", "width"), [(Fraction(4, 3), 128), (Fraction(3, 4), 72)])
def test_pixels_are_made_square(tmp_path, name, aspect, width):
    (frame,) = read_frames(encode(tmp_path / name, [numbered(37)], aspect=aspect))
    assert (frame.rgb.shape, number_of(frame.rgb)) == ((64, width, 3), 37)


def test_pixels_are_made_square_before_the_turn(tmp_path):
    path = encode(tmp_path / "a.mp4", [numbered(37)], aspect=Fraction(2))
    set_matrix(path, 0, 1, -1, 0)
    assert read_frames(path)[0].rgb.shape == (192, 64, 3)


def test_an_unfinished_mp4_gives_one_line(tmp_path):
    os.truncate(write_video(tmp_path / "a.mp4"), 300)
    with pytest.raises(ToolsegError, match=r"a\.mp4 is not a readable video .*cut off"):
        open_recording(tmp_path / "a.mp4")


def test_labels_by_frame_number_and_never_another_videos(tmp_path):
    path = write_video(tmp_path / "a.mp4")
    save_image(tmp_path / "ground_truth" / "0002.png", bags.mask(2, SIZE))
    assert labelled(read_frames(path), SIZE) == [2]
    write_video(tmp_path / "b.mp4")
    assert labelled(read_frames(path), SIZE) == []
    save_image(tmp_path / "a_masks" / "4.png", bags.mask(4, SIZE))
    assert labelled(read_frames(path), SIZE) == [4]


def test_one_folder_of_masks_does_not_label_two_videos(tmp_path):
    paths = [write_video(tmp_path / name) for name in ("p.mp4", "q.mp4")]
    save_image(tmp_path / "drawn" / "2.png", bags.mask(2, SIZE))
    options = ReadOptions(labels=str(tmp_path / "drawn"))
    assert open_recordings(paths[:1], options)[0].label_count == 1
    with pytest.raises(ToolsegError, match=r"fit both p\.mp4 and q\.mp4 by name"):
        open_recordings(paths, options)


def test_masks_drawn_on_the_stored_pictures_are_shown_like_them(tmp_path):
    path = write_video(tmp_path / "a.mp4")
    set_matrix(path, 0, -1, 1, 0)
    save_image(tmp_path / "a_masks" / "0.png", bags.mask(0, SIZE))
    np.testing.assert_array_equal(read_frames(path)[0].label, np.rot90(bags.mask(0, SIZE)))


def write_joints(path, frames):
    path.write_text("frame,PSM1/yaw\n" + "".join(f"{n},{int(n) / 10}\n" for n in frames))
    return path


def yaws(path, **options):
    return [frame.joints[0] for frame in read_frames(path, **options)]


@pytest.mark.parametrize("name", ["run_joints.csv", "Run-Joints.CSV", "joints.csv"])
def test_joints_beside_a_video(tmp_path, name):
    path, table = write_video(tmp_path / "run.mp4"), write_joints(tmp_path / name, range(6))
    assert yaws(path) == yaws(tmp_path) == pytest.approx(np.arange(6) / 10)
    assert open_recording(path).layout.channels == ("PSM1/yaw",)
    assert table in open_recording(path).files()


def test_never_another_videos_joints(tmp_path):
    path = write_video(tmp_path / "run.mp4")
    write(tmp_path / "a.ts", range(6))
    for name in ("joints.csv", "a_joints.csv"):
        write_joints(tmp_path / name, range(6))
    assert np.isnan(yaws(path)).all()


def test_video_delay_looks_back_in_the_table(tmp_path):
    write_joints(tmp_path / "run_joints.csv", range(6))
    found = yaws(write_video(tmp_path / "run.mp4"), video_delay=0.05)
    np.testing.assert_allclose(found, [np.nan, 0, 0.075, 0.175, 0.275, 0.375], atol=1e-6)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (range(1, 7), "counts the frames from 1"),
        (range(24), "18 rows for frames that run.mp4 lacks"),
        (range(10, 16), "names none of the frames"),
    ],
)
def test_joints_that_do_not_fit_the_frames_are_refused(tmp_path, frames, cause):
    write_joints(tmp_path / "run_joints.csv", frames)
    with pytest.raises(ToolsegError, match=cause):
        yaws(write_video(tmp_path / "run.mp4"))


def test_a_cut_off_video_keeps_its_joints(tmp_path):
    path = write(tmp_path / "mjpeg.mkv", range(20))
    write_joints(tmp_path / "mjpeg_joints.csv", range(20))
    os.truncate(path, path.stat().st_size // 2)
    assert yaws(path)[:5] == pytest.approx(np.arange(5) / 10)


def test_a_real_video_with_its_joints(real_data, caplog):
    recording = open_recording(real_data / "needle_insertion" / "t01.mp4")
    table = np.loadtxt(recording.path.with_name("t01_joints.csv"), delimiter=",", skiprows=1)
    joints = [frame.joints for frame in recording.frames(recording.layout)]
    np.testing.assert_allclose(joints, table[:, 1:], atol=1e-6)
    assert not caplog.messages
