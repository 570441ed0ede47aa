"""The checks and choices that come before the network, for each picture of a stream."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from toolseg_ros.arrays import ArmJoints, Joints, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference.backends import Input
from toolseg_ros.models import ModelSpec
from toolseg_ros.stream import (
    PSMS,
    Canvas,
    JointLayout,
    PictureFinder,
    Windows,
    check_size,
    joints_of,
    shrink,
    source_channels,
)

GivenJoints: TypeAlias = ArrayLike | Mapping[str, ArrayLike] | None
"""A value for each channel of a layout, or each arm's values under its name."""


class Prepared(NamedTuple):
    """A picture that has passed the checks, with its black bars found."""

    rgb: Rgb
    canvas: Canvas
    joints: Joints
    reset: bool
    arm_joints: ArmJoints | None
    """If the joints were given by arm."""

    def for_network(self, spec: ModelSpec) -> Input:
        """Shrink the picture, and keep the model's own joints, which come first."""
        small = shrink(self.rgb[self.canvas.picture], spec.architecture.size)
        return Input(small, self.joints[: len(spec.channels)], self.reset)


class Preprocessor:
    """Follows one stream's size and black bars."""

    def __init__(self, layout: JointLayout) -> None:
        self._layout = layout
        self._finder = PictureFinder()
        self._windows = Windows()

    def prepare(self, rgb: Rgb, joints: GivenJoints, reset: bool) -> Prepared:
        """Take the next picture. A new size is a reset too, and a refusal changes nothing."""
        _check_picture(rgb)
        by_arm = None
        if isinstance(joints, Mapping):
            by_arm = {arm: _arm_vector(arm, values) for arm, values in joints.items()}
            joints = self._in_layout(by_arm)
        vector = self._joint_vector(joints)
        reset = self._windows.starts_with(rgb) or reset
        canvas = Canvas(rgb.shape[:2], self._finder.find(rgb, reset).region)
        return Prepared(rgb, canvas, vector, reset, by_arm)

    def _in_layout(self, arms: ArmJoints) -> list[float]:
        values = {
            f"{arm}/{joint}": value
            for arm, own in arms.items()
            for joint, value in zip(joints_of(arm), own.tolist(), strict=True)
        }
        return [values.get(name, np.nan) for name in source_channels(tuple(arms), self._layout)]

    def _joint_vector(self, joints: ArrayLike | None) -> Joints:
        if joints is None:
            return np.full(len(self._layout), np.nan, np.float32)
        vector = np.asarray(joints, np.float32)
        if vector.shape != (len(self._layout),):
            raise ToolsegError(
                f"joints has shape {vector.shape}, but this model takes {len(self._layout)} "
                f"values: {', '.join(self._layout.channels)}"
            )
        return vector


def _arm_vector(arm: str, values: ArrayLike) -> Joints:
    if arm not in (*PSMS, "ECM"):
        raise ToolsegError(f"joints names {arm!r}, but the arms are {', '.join(PSMS)} and ECM")
    names, vector = joints_of(arm), np.array(values, np.float32)
    if arm in PSMS and vector.shape == (len(names) - 1,):  # The jaw has a topic of its own.
        vector = np.append(vector, np.float32(np.nan))
    if vector.shape != (len(names),):
        raise ToolsegError(
            f"the joints of {arm} have shape {vector.shape}, but they are: {', '.join(names)}"
        )
    return vector


def _check_picture(rgb: object) -> None:
    if not isinstance(rgb, np.ndarray):
        raise ToolsegError(f"a picture must be a NumPy array, not {type(rgb).__name__}")
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
        raise ToolsegError(
            f"a picture must be uint8 of shape (height, width, 3), not {rgb.dtype} of {rgb.shape}"
        )
    check_size(rgb.shape[1], rgb.shape[0])
