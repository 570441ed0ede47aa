import numpy as np

from toolseg_ros.recordings import open_recording
from toolseg_ros.simulation.dvrk import StockDvrk
from toolseg_ros.stream import DEFAULT_LAYOUT, MILLISECOND, SECOND, Frame


def test_a_bag_of_every_topic_gives_back_the_frames_with_no_option(tmp_path):
    rng = np.random.default_rng(0)
    joints = rng.random((4, len(DEFAULT_LAYOUT)), np.float32)
    joints[:, 13] = np.nan
    pictures = rng.integers(0, 256, (4, 24, 32, 3), np.uint8)
    stamps = [SECOND + 40 * MILLISECOND * n for n in range(4)]
    frames = [Frame("", pictures[n], joints[n], not n, stamp_ns=stamps[n]) for n in range(4)]
    bag = StockDvrk(DEFAULT_LAYOUT).record(tmp_path / "bag", frames)
    read = list(open_recording(bag).frames(DEFAULT_LAYOUT))
    assert [frame.name for frame in read] == list(map(str, stamps))
    np.testing.assert_equal([frame.rgb for frame in read], pictures)
    np.testing.assert_equal([frame.joints for frame in read], joints)
