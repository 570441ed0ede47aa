import json

import numpy as np
import pytest
from support import bags
from support.bags import MS, labelled, read_frames, save_image, stamp_of
from support.videos import index_of, write_video

from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings import ReadOptions, open_recording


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
    save_image(tmp_path / "ground_truth" / "3.png", bags.mask(3, (64, 32)))
    frames = read_frames(tmp_path / named)
    assert [(f.name, index_of(f.rgb)) for f in frames] == [(str(i), i) for i in range(6)]
    assert labelled(frames, (64, 32)) == [3]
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


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ("[" * 100_000 + "]" * 100_000, "nested too deeply"),
        ("[" + "[]," * 1_000_000 + "[]]", "too large"),
        ('[], "estimated_latency_ms": NaN', "over a second"),
    ],
    ids=["deep", "wide", "latency"],
)
def test_a_sidecar_past_its_limits_is_refused(tmp_path, frames, cause):
    write_stream(tmp_path, "a")
    text = f'{{"type": "dvrk_data:video_sidecar@1.0.0", "frames": {frames}}}'
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(ToolsegError, match=cause):
        open_recording(tmp_path)


def test_an_index_past_its_limits_counts_as_none(tmp_path):
    write_stream(tmp_path, "a")
    (write_session(tmp_path, {}) / "index.json").write_text("[" * 100_000)
    assert len(read_frames(tmp_path)) == 6


def test_its_files_include_the_streams_that_are_not_read(tmp_path):
    write_stream(tmp_path, "left")
    write_stream(tmp_path, "right")
    write_session(tmp_path, {"left": ["left"], "right": ["right"]})
    everything = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    assert sorted(open_recording(tmp_path).files()) == everything


def test_the_eyes_of_a_swapped_pair(tmp_path):
    write_stream(tmp_path, "a", side_by_side="RL")
    first = open_recording(tmp_path)
    assert open_recording(first.path, first.options).half == first.half == "right"
    both = open_recording(tmp_path, ReadOptions(side_by_side="both"))
    whole = next(both.frames(both.layout))
    eyes = [eye.rgb for eye in both.split(whole)]
    assert [np.median(rgb[..., 2]) > 120 for rgb in eyes] == [True, False]
    np.testing.assert_array_equal(both.join(eyes, 64), whole.rgb)
    assert read_frames(tmp_path, side_by_side="none")[0].rgb.shape == (32, 64, 3)
