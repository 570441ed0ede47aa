"""The keyed frames of a green-screen run: poses in memory, masks on disk."""

from functools import lru_cache
from typing import IO

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.chroma_runs import Runs
from toolseg_ros.labelling.pairing import Match, Trajectory, landmarks
from toolseg_ros.progress import track
from toolseg_ros.stream import encode_png, write_mask

_FAR = 100  # Pixels from an outline. A mask that has none is no further than this.


class GreenRun:
    """Gives the mask at any place along the trajectory, also between two frames."""

    def __init__(self, runs: Runs, spool: IO[bytes]) -> None:
        self._spool, self._offsets = spool, [0]
        self._depth = lru_cache(maxsize=3)(self._read_depth)
        poses, follows, unbroken = [], [], False
        for frame in track(runs.green.frames(runs.layout), "Keying", runs.green.frame_count):
            pose = landmarks(runs.layout, runs.shared(frame.joints))
            mask = None if pose is None else runs.screen.key(frame.rgb)
            if pose is not None and mask is not None:
                spool.write(encode_png(mask))
                self._offsets.append(spool.tell())
                poses.append(pose)
                follows.append(unbroken and not frame.starts_window)
            unbroken = mask is not None
        if not poses:
            raise ToolsegError(
                f"no frame of {runs.green.path} has both the screen and joint values"
            )
        self.trajectory = Trajectory(np.array(poses), follows)

    def mask(self, match: Match, shape: tuple[int, ...]) -> Mask:
        """Blend the depths of two masks, which moves the outline from one to the other."""
        first, second = self._depth(match.first), self._depth(match.second)
        mask = np.empty(shape, np.uint8)
        write_mask(first + np.float32(match.share) * (second - first), mask)
        return mask

    def _read_depth(self, index: int) -> Floats:
        """Return how many pixels inside the outline each pixel is; outside is negative."""
        start, end = self._offsets[index : index + 2]
        self._spool.seek(start)
        data = np.frombuffer(self._spool.read(end - start), np.uint8)
        mask = np.asarray(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE))
        inside, outside = (
            cv2.distanceTransform(side, cv2.DIST_L2, cv2.DIST_MASK_5).clip(0.5, _FAR)
            for side in (mask, ~mask)
        )
        return np.asarray(inside - outside, np.float32)
