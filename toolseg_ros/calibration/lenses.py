"""Choosing the intrinsics: as typed, from a file, or from the recording."""

import math
import re
from collections.abc import Callable
from pathlib import Path

from toolseg_ros.arrays import Size
from toolseg_ros.calibration.camera_info import is_rectified, lens_in_bag, lens_in_file
from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings import BagRecording, Recording
from toolseg_ros.robot import Camera, Lens


def choose_lens(
    recording: Recording, file: Path | None, typed: str | None, rectified: bool | None
) -> Callable[[Size], Lens]:
    """Return what gives the lens once the pictures' size is known, having checked all it can."""
    if file and typed:
        raise ToolsegError("give --camera-info or --intrinsics, not both")
    if typed:
        numbers = _parse(typed)
        return lambda size: Lens(Camera(size, *numbers))
    if rectified is None:
        rectified = is_rectified(recording.camera)
    lens = lens_in_file(file, rectified) if file else None
    if lens is None and isinstance(recording, BagRecording):
        lens = lens_in_bag(recording.bag, recording.camera, rectified)
    if lens is None:
        raise ToolsegError(
            f"{recording.path} has no camera_info for its pictures: "
            "pass --camera-info FILE.yaml, or --intrinsics FX,FY,CX,CY"
        )
    return lens.scaled


def _parse(typed: str) -> list[float]:
    try:
        numbers = [float(word) for word in re.split(r"[\s,;]+", typed.strip(" []()"))]
    except ValueError:
        numbers = []
    if len(numbers) != 4 or not all(map(math.isfinite, numbers)) or min(numbers[:2]) <= 1:
        raise ToolsegError(f"--intrinsics takes FX,FY,CX,CY in pixels, not {typed}")
    return numbers
