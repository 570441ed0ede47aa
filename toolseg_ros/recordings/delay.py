"""How much older pictures are than their stamps, from image motion against joint motion."""

from collections.abc import Mapping

from toolseg_ros.arrays import Rgb


class DelayEstimator:
    """Takes joints and pictures as they come."""

    def add_joints(self, stamp_ns: int, positions: Mapping[str, float]) -> None: ...
    def add_picture(self, stamp_ns: int, rgb: Rgb) -> None: ...
