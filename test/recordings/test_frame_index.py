"""Frames in any order are the frames of a pass from the start."""

import numpy as np
import pytest
from support import bags, videos

from toolseg_ros.recordings import FrameIndex, ReadOptions, open_recording
from toolseg_ros.recordings.bag import mcap_file


def awkward_records():
    """Two pictures share a stamp, three arrive at once, and one message is damaged."""
    records = bags.camera_records(12)
    records[3] = records[3]._replace(stamp=records[2].stamp)
    records[6:8] = [each._replace(arrival=records[5].arrival) for each in records[6:8]]
    records[9] = records[9]._replace(fields=b"\0\1\0\0cut")
    return records


WRITERS = {
    "mcap": lambda path: bags.write_folder(path, awkward_records(), parts=2),
    "sqlite": lambda path: bags.write_folder(path, awkward_records(), ".db3", parts=2),
    "ros1": lambda path: bags.write_ros1(path.with_suffix(".bag"), awkward_records()),
    "masks": lambda path: bags.write_folder(path, bags.dvrk_records()),
    "video": lambda path: videos.write_video(path.with_suffix(".mp4"), 12),
}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("options", [{}, {"frames": range(2, 10), "side_by_side": "right"}])
def test_each_place_gives_its_frame(tmp_path, kind, options):
    path = WRITERS[kind](tmp_path / "run")
    expected = bags.read_frames(path, **options)
    index = FrameIndex(open_recording(path, ReadOptions(**options)))
    assert list(index.build()) == [frame.name for frame in expected]
    for first in reversed(range(len(expected) - 1)):
        found = index.read(range(first, first + 2))
        for frame, wanted in zip(found, expected[first : first + 2], strict=True):
            assert frame.name == wanted.name
            np.testing.assert_array_equal(frame.rgb, wanted.rgb)
            np.testing.assert_array_equal(frame.label, wanted.label)


def test_a_late_frame_of_a_bag_is_read_without_those_before_it(tmp_path, monkeypatch):
    path = bags.write_mcap(tmp_path / "run.mcap", bags.camera_records(40), chunk_size=1)
    index, read, message = FrameIndex(open_recording(path)), [], mcap_file.BagMessage
    names = list(index.build())
    monkeypatch.setattr(mcap_file, "BagMessage", lambda *given: read.append(1) or message(*given))
    assert [frame.name for frame in index.read(range(30, 32))] == names[30:32]
    assert len(read) == 2
