import numpy as np
import pytest

from toolseg_ros.node.video_signal import VideoSignal
from toolseg_ros.recordings import open_recording
from toolseg_ros.stream import SECOND

NOISE = np.random.default_rng(0).integers(0, 256, (40, 48, 64, 3), np.uint8)


def faults(pictures, period=SECOND // 25):
    """Return the faults that were named at any time."""
    signal, named = VideoSignal(), set()
    for index, rgb in enumerate(pictures):
        signal.add(rgb, 5 * SECOND + index * period)
        named |= {warning.partition(":")[0].split()[-1] for warning in signal.warnings}
    return named


@pytest.mark.parametrize(
    ("pictures", "expected"),
    [
        (NOISE, set()),
        (NOISE[[0] * 40], {"frozen"}),
        (NOISE[[0] * 20 + [1] * 20], set()),
        (NOISE // 64 + 16, {"black"}),
        (NOISE * 0, {"black"}),
        (NOISE * (np.arange(64) < 2)[:, None], set()),
    ],
    ids=["live", "frozen", "brief stalls", "video black", "black and still", "a small light"],
)
def test_only_a_lasting_fault_is_named(pictures, expected):
    assert faults(pictures) == expected


def test_a_pause_between_two_like_pictures_is_no_freeze():
    assert not faults(NOISE[[0, 0]], period=2 * SECOND)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["unlabelled/drylab_pegs.mp4", "needle_insertion/t01.mp4"])
def test_dark_or_still_real_footage_is_neither(real_data, name):
    video = open_recording(real_data / name)
    assert not faults(frame.rgb for frame in video.frames(video.layout))
