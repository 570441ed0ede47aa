"""A folder with masks and joint values but no images, which is enough for a calibration."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from toolseg_ros.recordings.assembly import Assembly
from toolseg_ros.recordings.folder import FolderRecording
from toolseg_ros.recordings.recording import Recording
from toolseg_ros.stream import Frame, JointLayout


def has_only_masks(recording: Recording) -> bool:
    """Tell whether a recording is a folder with no images."""
    return isinstance(recording, FolderRecording) and not recording.frame_count


def mask_frames(folder: Recording, layout: JointLayout) -> Iterator[Frame]:
    """Yield a frame for each mask of such a folder, with a white picture of its size."""
    assert isinstance(folder, FolderRecording)
    assembly = Assembly(str(folder.path), folder.options.side_by_side, folder.labels)
    for name in folder.labels.counted.paths:
        mask = assembly.attempt("label", name, partial(folder.labels.read, name))
        if mask is not None:
            white = np.full((*mask.shape, 3), 255, np.uint8)
            yield assembly.frame(name, white, folder.joint_table.joints(name, layout))
    assembly.finish()
