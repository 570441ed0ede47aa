import pytest
from support import bags
from support.bags import read_frames, save_image
from support.videos import encode, number_of, numbered

from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings import ReadOptions, open_recording
from toolseg_ros.stream import DEFAULT_LAYOUT, JointLayout

SIZE = 96, 64


def as_folder(path):
    for number in range(12):
        save_image(path / "run" / "images" / f"{number}.png", numbered(number))
        if number % 3 == 0:
            save_image(path / "run" / "ground_truth" / f"{number}.png", bags.mask(number, SIZE))
    return path / "run"


def as_video(path):
    for number in range(0, 12, 3):
        save_image(path / "run_masks" / f"{number}.png", bags.mask(number, SIZE))
    return encode(path / "run.mp4", [*map(numbered, range(12))])


def as_bag(path):
    streams = bags.camera_records(12), bags.label_records(range(0, 12, 3)), bags.joint_records(12)
    return bags.write_mcap(path / "run.mcap", bags.in_order(*streams))


def described(frame):
    label = None if frame.label is None else frame.label.tobytes()
    return frame.name, frame.rgb.tobytes(), frame.joints.tobytes(), label


@pytest.mark.parametrize("write", [as_folder, as_video, as_bag])
def test_a_range_gives_those_frames_of_the_whole(tmp_path, write, caplog):
    path = write(tmp_path)
    whole, recording = read_frames(path), open_recording(path, ReadOptions(frames=range(4, 10)))
    part = list(recording.frames(DEFAULT_LAYOUT))
    assert [*map(described, part)] == [*map(described, whole[4:10])]
    assert [frame.starts_window for frame in part] == [True] + [False] * 5
    assert (recording.frame_count, recording.label_count) == (6, 2)
    assert recording.names == [frame.name for frame in part]
    assert open_recording(path, ReadOptions(frames=range(10, 99))).frame_count == 2
    assert not caplog.messages
    with pytest.raises(ToolsegError, match=r"starts at 12, but .* has only 12 frames"):
        read_frames(path, frames=range(12, 20))


def test_a_choice_of_frames_is_made_inside_the_range(tmp_path):
    recording = open_recording(as_video(tmp_path), ReadOptions(frames=range(4, 10)))
    frames = recording.frames(JointLayout(()), {"2", "5", "11"}.__contains__)
    assert [number_of(frame.rgb) for frame in frames] == [5]


def test_replay_sends_only_the_images_in_the_range(tmp_path):
    bag = open_recording(as_bag(tmp_path), ReadOptions(frames=range(4, 10)))
    assert sum(message.topic == bags.CAMERA for message in bag.messages()) == 6


@pytest.mark.parametrize(("typed", "count"), [("3:8", 5), (" 9: ", 3), (":2", 2), (":", 12)])
def test_the_option(tmp_path, toolseg, typed, count):
    assert f" {count}, 96x64" in toolseg("inspect", as_folder(tmp_path), "--frames", typed).out


@pytest.mark.parametrize("typed", ["5", "5:5", "9:3", "-3:", "1:9:2", "3-8", ":0"])
def test_a_mistyped_option(tmp_path, toolseg, typed):
    result = toolseg("inspect", tmp_path, "--frames", typed)
    assert result.code and "--frames takes FIRST:STOP" in result.err
