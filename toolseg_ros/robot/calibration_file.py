"""The calibration file: YAML, in metres, radians, seconds and pixels."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import numpy as np
import yaml
from pydantic import (
    AfterValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from toolseg_ros.errors import ToolsegError
from toolseg_ros.robot.camera import Camera
from toolseg_ros.robot.instrument import JAW_LENGTH
from toolseg_ros.robot.kinematics import Pose
from toolseg_ros.robot.lens import DistortionModel, Lens
from toolseg_ros.validation import Settings, faults_of, read_small

FORMAT, VERSION = "toolseg-calibration", 1

_ArmName: TypeAlias = Annotated[str, Field(pattern="^(PSM1|PSM2|PSM3)$")]

_COEFFICIENTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}


def _check_rigid(rows: list[list[float]]) -> list[list[float]]:
    if [len(row) for row in rows] != [4] * 4 or rows[3] != [0, 0, 0, 1]:
        raise ValueError("it must be four rows of four numbers, the last of them 0, 0, 0, 1")
    rotation = np.array(rows)[:3, :3]
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=5e-3) or np.linalg.det(rotation) < 0:
        raise ValueError("its first three columns are not a rotation")
    return rows


Rows: TypeAlias = Annotated[list[list[float]], AfterValidator(_check_rigid)]
"""A `Pose` as it is stored."""


def as_rows(pose: Pose) -> list[list[float]]:
    """Return a pose as it is stored, to a tenth of a micrometre."""
    return [row.tolist() for row in pose.round(7) + 0.0]


class Intrinsics(Settings):
    """A lens, and the size of the pictures that its numbers belong to."""

    size: tuple[PositiveInt, PositiveInt]
    fx: PositiveFloat
    fy: PositiveFloat
    cx: float
    cy: float
    distortion_model: DistortionModel = "plumb_bob"
    distortion: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _check_count(self) -> "Intrinsics":
        counts = _COEFFICIENTS[self.distortion_model]
        if any(self.distortion) and len(self.distortion) not in counts:
            choices = " or ".join(map(str, counts))
            raise ValueError(f"{self.distortion_model} takes {choices} distortion coefficients")
        return self

    @classmethod
    def of(cls, lens: Lens) -> "Intrinsics":
        """Describe a lens."""
        return cls(**asdict(lens.camera), distortion_model=lens.model, distortion=lens.distortion)

    @property
    def lens(self) -> Lens:
        camera = Camera(self.size, self.fx, self.fy, self.cx, self.cy)
        return Lens(camera, self.distortion, self.distortion_model)


class Ecm(Settings):
    """How the camera rides on the ECM or, if that is unknown, where the ECM must stay."""

    mount: Rows | None = None
    """The camera in the frame of the ECM's roll joint."""
    parked: tuple[float, float, float, float] | None = None

    @model_validator(mode="after")
    def _check_one(self) -> "Ecm":
        if (self.mount is None) == (self.parked is None):
            raise ValueError("give either mount or parked")
        return self


class PlacedArm(Settings):
    """One PSM, and how well its projection matched masks that it was not fitted to."""

    kind: Literal["classic", "si"] = "classic"
    base: Rows
    joint_offsets: Annotated[tuple[float, ...], Field(min_length=7, max_length=7)] = (0.0,) * 7
    """Added to the measured joints and jaw."""
    jaw_length: Annotated[float, Field(ge=0, le=0.1)] = JAW_LENGTH
    radius_offset: Annotated[float, Field(ge=-0.001, le=0.003)] = 0.0
    """Added to the radius of every part."""
    iou: float | None = None
    """The median, in percent."""
    uncertainty_mm: float | None = None


class Contents(Settings):
    """All of a file but its format and version."""

    camera: Intrinsics
    video_delay: float | None = None
    ecm: Ecm | None = None
    arms: Annotated[dict[_ArmName, PlacedArm], Field(min_length=1)]

    @classmethod
    def read(cls, path: Path) -> "Contents":
        """Load and check a file."""
        with faults_of(path):
            document = yaml.safe_load(read_small(path, "a calibration"))
        if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
            raise ToolsegError(f"{path} is not a calibration that `toolseg calibrate` wrote")
        if (version := document.pop("format_version", None)) != VERSION:
            raise ToolsegError(
                f"{path} has format_version {version}, and this toolseg reads {VERSION}: "
                "update toolseg, or calibrate again"
            )
        with faults_of(path):
            return cls.model_validate(document)

    def write(self, path: Path) -> None:
        """Save the file."""
        document = {"format": FORMAT, "format_version": VERSION}
        document |= self.model_dump(mode="json", exclude_none=True)
        text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)
        path.write_text(text, encoding="utf-8")
