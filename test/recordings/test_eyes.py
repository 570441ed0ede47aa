import numpy as np
import pytest
from support import bags
from support.bags import read_frames, save_image
from support.videos import encode

from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings import ReadOptions, open_recording, open_recordings
from toolseg_ros.simulation import Scene

BOTH = ReadOptions(side_by_side="both")


@pytest.fixture(scope="module")
def stereo():
    left = Scene(1, (160, 120)).render(0).rgb
    return np.hstack([left, np.roll(left, -8, axis=1)])


def as_folder(path, rgb):
    save_image(path / "run" / "images" / "0.png", rgb)
    return path / "run"


def as_video(path, rgb):
    return encode(path / "run.mp4", [rgb], crf="10")


def as_bag(path, rgb):
    return bags.write_mcap(path / "run.mcap", [bags.image_record(bags.CAMERA, rgb, 1, 1)])


def as_session(path, rgb):
    sidecar = '{"type": "dvrk_data:video_sidecar@1.0.0", "side_by_side": "undefined", "frames": []}'
    as_video(path, rgb).with_suffix(".json").write_text(sidecar)
    return path


@pytest.mark.parametrize("write", [as_folder, as_video, as_bag, as_session])
def test_two_eyes_need_a_choice(tmp_path, stereo, write):
    path = write(tmp_path, stereo)
    with pytest.raises(ToolsegError, match="--side-by-side left, right or both, or with none"):
        read_frames(path)
    views = {"left": stereo[:, :160], "right": stereo[:, 160:], "both": stereo, "none": stereo}
    for choice, view in views.items():
        (frame,) = read_frames(path, side_by_side=choice)
        assert np.abs(frame.rgb.astype(int) - view).mean() < 4


@pytest.mark.parametrize(("choice", "widths"), [("both", [160, 160]), ("none", [320])])
def test_only_both_splits(tmp_path, stereo, choice, widths):
    recording = open_recording(as_folder(tmp_path, stereo), ReadOptions(side_by_side=choice))
    eyes = [eye.rgb for eye in recording.split(next(recording.frames(recording.layout)))]
    assert [rgb.shape[1] for rgb in eyes] == widths
    assert len(recording.eyes) == len(widths)
    np.testing.assert_array_equal(recording.join(eyes, 320), stereo)


def test_each_eye_is_a_recording_with_its_half_of_the_label(tmp_path, stereo):
    label = np.zeros((120, 320), np.uint8)
    label[:30, 20:40] = label[:30, 170:200] = 255
    save_image(as_folder(tmp_path, stereo) / "ground_truth" / "0.png", label)
    eyes = open_recordings([tmp_path / "run"], BOTH)
    assert [eye.name for eye in eyes] == ["run (left)", "run (right)"]
    labels = [next(eye.frames(eye.layout)).label for eye in eyes]
    np.testing.assert_array_equal(np.hstack(labels), label)


def test_one_eyes_masks_do_not_label_both(tmp_path, stereo):
    label = np.zeros((120, 160), np.uint8)
    label[:30, 20:40] = 255
    save_image(as_folder(tmp_path, stereo) / "ground_truth" / "0.png", label)
    with pytest.raises(ToolsegError, match="--side-by-side left or right"):
        open_recordings([tmp_path / "run"], BOTH)


def test_inspect_says_so_and_carries_on(toolseg, tmp_path, stereo):
    result = toolseg("inspect", as_video(tmp_path, stereo))
    assert result.code == 0
    assert "two eyes side by side" in result.out
