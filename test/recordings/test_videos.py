import json
import os

import av
import cv2
import numpy as np
import pytest
from support import bags
from support.bags import MS, labelled, read_frames, save_image, stamp_of

from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings.opening import open_recording
from toolseg_ros.recordings.video.writer import VideoWriter


def flat(index, size=(64, 32)):
    """Red counts the frames; blue is high in the right half."""
    rgb = np.full((size[1], size[0], 3), (20 + 15 * index, 100, 40), np.uint8)
    rgb[:, size[0] // 2 :, 2] = 200
    return rgb


def index_of(rgb):
    return round((np.median(rgb[..., 0]) - 20) / 15)


def write_video(path, count=6, rate=25, size=(64, 32)):
    path.parent.mkdir(parents=True, exist_ok=True)
    with VideoWriter(path, rate) as writer:
        for index in range(count):
            writer.write(flat(index, size))
    return path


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


@pytest.mark.parametrize("name", ["a.avi", "a.mkv"])
def test_other_containers_whole_and_cut_off(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream("mjpeg", 25, width=64, height=32, pix_fmt="yuvj420p")
        for index in range(12):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(flat(index), "rgb24")))
    assert [index_of(frame.rgb) for frame in read_frames(tmp_path / name)] == list(range(12))
    os.truncate(tmp_path / name, (tmp_path / name).stat().st_size - 1000)
    assert 3 < len(read_frames(tmp_path / name)) < 12


def test_an_unfinished_mp4_gives_one_line(tmp_path):
    os.truncate(write_video(tmp_path / "a.mp4"), 300)
    with pytest.raises(ToolsegError, match=r"a\.mp4 is not a readable video"):
        open_recording(tmp_path / "a.mp4")


def test_labels_by_frame_number_and_never_another_videos(tmp_path):
    path = write_video(tmp_path / "a.mp4")
    save_image(tmp_path / "ground_truth" / "0002.png", bags.mask(2))
    assert labelled(read_frames(path)) == [2]
    write_video(tmp_path / "b.mp4")
    assert labelled(read_frames(path)) == []
    save_image(tmp_path / "a_masks" / "4.png", bags.mask(4))
    assert labelled(read_frames(path)) == [4]


def write_stream(folder, name, rows=6, period=40 * MS, first=0, **settings):
    """A six-frame, 25 Hz video and its sidecar, with the keys in dvrk_data's order."""
    sources = settings.pop("sources", {"mono_source_ns": 0})
    frames = []
    for row in range(rows):
        stamp = stamp_of(first) + row * period
        times = dict.fromkeys(["mono_source_ns", "left_source_ns", "right_source_ns"])
        times |= {key: stamp + offset for key, offset in sources.items()}
        times["recorder_reception_ns"] = stamp + 20 * MS
        gst = {"pts_ns": 7_000_000_000 + row * period}
        frames.append({"frame_index": row, "gst": gst, "cpu": {"realtime": times}})
    video = write_video(folder / f"{name}.mp4")
    sidecar = {"type": "dvrk_data:video_sidecar@1.0.0", "video_file": video.name, "frames": frames}
    sidecar |= {"side_by_side": "undefined", "estimated_latency_ms": 0, **settings}
    video.with_suffix(".json").write_text(json.dumps(sidecar, sort_keys=True))


def write_session(folder, streams):
    bags.write_folder(folder / "rosbag", bags.joint_records(50))
    listed = [
        {"name": n, "videos": [{"file": f"{v}.mp4"} for v in vs]} for n, vs in streams.items()
    ]
    index = {"type": "dvrk_data:index@1.0.0", "streams": listed, "rosbags": "rosbag"}
    (folder / "index.json").write_text(json.dumps(index))
    return folder


def yaws(frames):
    return [frame.joints[0] for frame in frames]


@pytest.mark.parametrize("named", [".", "index.json", "stereo.mp4"])
@pytest.mark.parametrize("has_index", [True, False])
def test_a_session_joins_video_sidecar_and_bag(tmp_path, named, has_index):
    write_stream(tmp_path, "stereo", estimated_latency_ms=50)
    write_session(tmp_path, {"stereo": ["stereo"]})
    if not has_index:
        (tmp_path / "index.json").write_text("")
    save_image(tmp_path / "ground_truth" / "3.png", bags.mask(3))
    frames = read_frames(tmp_path / named)
    assert [(f.name, index_of(f.rgb)) for f in frames] == [(str(i), i) for i in range(6)]
    assert labelled(frames) == [3]
    np.testing.assert_allclose(yaws(frames), np.arange(6) * 0.04 - 0.05, atol=1e-6)
    assert yaws(read_frames(tmp_path, video_delay=0))[0] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ({"mono_source_ns": MS, "left_source_ns": 2 * MS, "right_source_ns": 6 * MS}, 0.001),
        ({"left_source_ns": 2 * MS, "right_source_ns": 6 * MS}, 0.004),
        ({"left_source_ns": 2 * MS}, 0.002),
        ({"right_source_ns": 6 * MS}, 0.006),
        ({}, 0.020),
    ],
)
def test_the_order_in_which_times_are_preferred(tmp_path, sources, expected):
    write_stream(tmp_path, "a", sources=sources, estimated_latency_ms=10)
    frames = read_frames(write_session(tmp_path, {"a": ["a"]}))
    assert yaws(frames)[0] == pytest.approx(expected - 0.01, abs=1e-6)


@pytest.mark.parametrize(
    ("order", "eye", "blue"),
    [("LR", None, 40), ("LR", "right", 200), ("RL", None, 200), ("RL", "right", 40)],
)
def test_side_by_side_gives_the_left_eye_by_default(tmp_path, order, eye, blue):
    write_stream(tmp_path, "a", side_by_side=order)
    rgb = read_frames(tmp_path, side_by_side=eye)[0].rgb
    assert rgb.shape == (32, 32, 3)
    assert np.median(rgb[..., 2]) == pytest.approx(blue, abs=6)


def test_an_encoder_that_dropped_frames_is_followed_by_time(tmp_path):
    write_stream(tmp_path, "a", rows=12, period=20 * MS)
    frames = read_frames(write_session(tmp_path, {"a": ["a"]}))
    np.testing.assert_allclose(yaws(frames), np.arange(6) * 0.04, atol=1e-6)


def test_a_sidecar_under_another_name_says_which_video_it_describes(tmp_path):
    write_stream(tmp_path, "a", side_by_side="LR")
    (tmp_path / "a.json").rename(tmp_path / "a_times.json")
    assert read_frames(tmp_path / "a.mp4")[0].rgb.shape == (32, 32, 3)


def test_inspecting_a_session_shows_its_video_and_its_bag(toolseg, tmp_path):
    write_stream(tmp_path, "a", side_by_side="LR")
    words = " ".join(toolseg("inspect", write_session(tmp_path, {"a": ["a"]})).out.split())
    assert "Frames 6, 32x32, 25.0 Hz, from a.mp4" in words
    assert "a.mp4 video 6 25.0 Hz 0 64x32" in words
    assert f"{bags.ARM} JointState {len(bags.joint_records(50))} 100.0 Hz" in words


def test_segments_of_a_stream_count_on(tmp_path):
    write_stream(tmp_path, "a")
    write_stream(tmp_path, "a_1", first=40)
    frames = read_frames(write_session(tmp_path, {"a": ["a", "a_1"]}))
    assert [frame.name for frame in frames if frame.starts_window] == ["0", "6"]
    assert yaws(frames)[6] == pytest.approx(1.6)


def test_several_streams_need_a_choice(tmp_path):
    write_stream(tmp_path, "room")
    write_stream(tmp_path, "scope", first=1)
    write_session(tmp_path, {"room": ["room"], "scope": ["scope"]})
    with pytest.raises(ToolsegError, match="choose one of room, scope with --image"):
        open_recording(tmp_path)
    assert yaws(read_frames(tmp_path, image_topic="scope"))[0] == pytest.approx(0.04)


@pytest.mark.parametrize(
    "damage", [lambda text: text[:-200], lambda text: text.replace("@1.", "@2.")]
)
def test_a_damaged_or_newer_sidecar_gives_one_line(tmp_path, damage):
    write_stream(tmp_path, "a")
    (tmp_path / "a.json").write_text(damage((tmp_path / "a.json").read_text()))
    with pytest.raises(ToolsegError, match=r"a\.json is not a readable dvrk_data sidecar"):
        open_recording(tmp_path)
