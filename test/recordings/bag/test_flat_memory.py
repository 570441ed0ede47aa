import tracemalloc

import pytest
from support import bags

from toolseg_ros.recordings.opening import open_recording
from toolseg_ros.stream import DEFAULT_LAYOUT

pytestmark = pytest.mark.slow

SIZE = (96, 72)
MASK_BYTES = 96 * 72


def peak_bytes(path, count):
    tracemalloc.start()
    try:
        frames = open_recording(path).frames(DEFAULT_LAYOUT)
        assert sum(frame.label is not None for frame in frames) == count - 1
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("suffix", "write"),
    [("mcap", bags.write_mcap), ("db3", bags.write_db3), ("bag", bags.write_ros1)],
)
def test_ten_times_the_length_keeps_no_pictures_or_masks(tmp_path, suffix, write):
    peaks = []
    for count in (150, 1500):
        # The first frame has no mask, so the search for one passes every other mask in the bag.
        labels = bags.label_records(range(1, count), size=SIZE)
        records = bags.in_order(bags.camera_records(count, size=SIZE), labels)
        peaks.append(peak_bytes(write(tmp_path / f"{count}.{suffix}", records), count))
    # Stamps and index entries remain: up to about 1 kB a frame, whatever the picture's size.
    assert (peaks[1] - peaks[0]) / 1350 < MASK_BYTES / 5
