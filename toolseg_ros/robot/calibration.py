"""Where a rig's arms are relative to its camera, and the YAML file that says so.

Lengths are in metres, angles in radians and times in seconds.
"""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import numpy as np
import yaml
from numpy.typing import ArrayLike
from pydantic import (
    AfterValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from toolseg_ros.arrays import Size
from toolseg_ros.errors import ToolsegError
from toolseg_ros.robot.camera import Camera, DistortionModel, Lens
from toolseg_ros.robot.instrument import NEEDLE_DRIVER, WRISTS, Shape, Skeleton
from toolseg_ros.robot.kinematics import (
    ECM_CLASSIC,
    PSM_CLASSIC,
    PSM_SI,
    Pose,
    check_units,
    inverse,
)
from toolseg_ros.robot.raster import Raster
from toolseg_ros.stream import PSM_JOINTS, JointLayout
from toolseg_ros.validation import Settings, faults_of, read_yaml

FORMAT, VERSION = "toolseg-calibration", 2

PARKED_WITHIN = (0.01, 0.01, 0.002, 0.03)
"""How far each ECM joint may stray before the camera counts as moved: about 2 mm at the tools."""

_CHAINS = {"classic": PSM_CLASSIC, "si": PSM_SI}


_ArmName: TypeAlias = Annotated[str, Field(pattern="^(PSM1|PSM2|PSM3)$")]

_COEFFICIENTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
_SYNONYMS = {"fisheye": "equidistant", "kannala_brandt": "equidistant", "radtan": "plumb_bob"}
_FARTHEST, _LONGEST_DELAY = 5.0, 1.0
_LEAST_FOCAL = 10  # An identity matrix, or a length in millimetres, gives less.


def _check_rigid(rows: list[list[float]]) -> list[list[float]]:
    if [len(row) for row in rows] != [4] * 4 or rows[3] != [0, 0, 0, 1]:
        raise ValueError("it must be four rows of four numbers, the last of them 0, 0, 0, 1")
    rotation = np.array(rows)[:3, :3]
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=5e-3) or np.linalg.det(rotation) < 0:
        raise ValueError("its first three columns are not a rotation")
    if np.abs(rows).max() > _FARTHEST:
        raise ValueError("its last column seems to be in millimetres: give it in metres")
    return rows


def _check_joints(arm: str, values: tuple[float, ...]) -> tuple[float, ...]:
    try:
        check_units(JointLayout.of_arms(arm), values)
    except ToolsegError:
        raise ValueError("give angles in radians, and insertion in metres") from None
    return values


def _check_delay(seconds: float) -> float:
    if not 0 <= seconds <= _LONGEST_DELAY:
        raise ValueError(
            f"it is in seconds, from 0 to {_LONGEST_DELAY:g}, so 80 ms is written 0.08, "
            f"and {seconds:g} cannot be right"
        )
    return seconds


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

    @field_validator("distortion_model", mode="before")
    @classmethod
    def _usual_name(cls, name: object) -> str:
        word = re.sub(r"[\s-]+", "_", str(name).strip().lower())
        return _SYNONYMS.get(word, word)

    @model_validator(mode="after")
    def _check_numbers(self) -> "Intrinsics":
        if (focal := min(self.fx, self.fy)) < _LEAST_FOCAL:
            raise ValueError(f"a focal length of {focal:g} cannot be right: give it in pixels")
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

    @field_validator("parked")
    @classmethod
    def _check_parked(cls, joints: tuple[float, ...] | None) -> tuple[float, ...] | None:
        return joints and _check_joints("ECM", joints)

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
    wrist_length: float = Field(default=NEEDLE_DRIVER.wrist_length, ge=min(WRISTS), le=max(WRISTS))
    jaw_length: float = Field(default=NEEDLE_DRIVER.jaw_length, ge=0, le=0.1)
    radius_offset: Annotated[float, Field(ge=-0.001, le=0.003)] = 0.0
    """Added to the radius of every part."""
    iou: float | None = None
    """The median, in percent."""
    uncertainty_mm: float | None = None

    @field_validator("joint_offsets")
    @classmethod
    def _check_offsets(cls, offsets: tuple[float, ...]) -> tuple[float, ...]:
        return _check_joints("PSM1", offsets)

    @property
    def shape(self) -> Shape:
        return Shape(self.wrist_length, self.jaw_length, self.radius_offset)


class _Contents(Settings):
    """All of a file but its format and version."""

    camera: Intrinsics
    video_delay: Annotated[float, AfterValidator(_check_delay)] | None = None
    ecm: Ecm | None = None
    arms: Annotated[dict[_ArmName, PlacedArm], Field(min_length=1)]


@dataclass(frozen=True)
class Calibration:
    """A lens, and each arm's base in the camera frame or, if the ECM moves, in the ECM's base."""

    lens: Lens
    arms: Mapping[str, PlacedArm]
    ecm: Ecm | None = None
    video_delay: float | None = None
    """Seconds by which pictures lagged their stamps, where that was measured."""

    @classmethod
    def exact(
        cls, camera: Camera, bases: Mapping[str, Pose], ecm_joints: ArrayLike | None = None
    ) -> "Calibration":
        """Build one from PSM bases in the camera frame, and the ECM's joints at that moment."""
        view, ecm = np.eye(4), None
        if ecm_joints is not None:
            view, ecm = ECM_CLASSIC.frames(ecm_joints)[-1], Ecm(mount=as_rows(np.eye(4)))
        arms = {name: PlacedArm(base=as_rows(view @ base)) for name, base in bases.items()}
        return cls(Lens(camera), arms, ecm)

    @classmethod
    def read(cls, path: Path | str) -> "Calibration":
        """Load a file that `toolseg calibrate` wrote."""
        document = read_yaml(Path(path), "a calibration")
        if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
            raise ToolsegError(f"{path} is not a calibration that `toolseg calibrate` wrote")
        # Version 1 has no `wrist_length`, and was fitted with the default one.
        if (version := document.pop("format_version", None)) not in (1, VERSION):
            raise ToolsegError(
                f"{path} has format_version {version!r}, and this toolseg reads 1 and {VERSION}: "
                "update toolseg, or calibrate again"
            )
        with faults_of(path):
            found = _Contents.model_validate(document)
        return cls(found.camera.lens, found.arms, found.ecm, found.video_delay)

    def write(self, path: Path | str) -> None:
        """Save as YAML."""
        camera, arms = Intrinsics.of(self.lens), dict(self.arms)
        contents = _Contents(camera=camera, ecm=self.ecm, arms=arms, video_delay=self.video_delay)
        document = {"format": FORMAT, "format_version": VERSION}
        document |= contents.model_dump(mode="json", exclude_none=True)
        text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)
        Path(path).write_text(text, encoding="utf-8")

    @cached_property
    def layout(self) -> JointLayout:
        """The joint channels that `skeletons` takes: each arm's seven, then the ECM's if needed."""
        return JointLayout.of_arms(*sorted(self.arms), *(["ECM"] if self.ecm else []))

    def raster(self, picture: Size, size: Size | None = None) -> Raster:
        """Prepare to draw a picture at its own size or stretched to `size`.

        A picture of another shape than the calibrated one is refused.
        """
        return Raster(self.lens.scaled(picture).resampled(size or picture))

    def skeletons(self, joints: ArrayLike) -> dict[str, Skeleton]:
        """Pose the instruments in the camera frame, from values in `layout` with NaN if absent.

        An absent jaw is drawn closed, and any other absent joint leaves its arm out. No arm is
        posed if the camera's place is unknown: its ECM is absent, or has left where it was parked.
        """
        values = np.asarray(joints, float)
        view = self._view(values[-4:])
        if view is None:
            return {}
        count = len(PSM_JOINTS)
        posed = {}
        for index, (name, arm) in enumerate(sorted(self.arms.items())):
            own = values[index * count : (index + 1) * count] + arm.joint_offsets
            if np.isfinite(own[:-1]).all():
                own[-1] = np.fmax(own[-1], 0)  # A firm grip reads as a negative angle.
                base = view @ np.array(arm.base)
                posed[name] = Skeleton.posed(_CHAINS[arm.kind], base, own, arm.shape)
        return posed

    def _view(self, ecm_joints: ArrayLike) -> Pose | None:
        """Return the frame that the bases are given in, seen from the camera."""
        if self.ecm is None:
            return np.eye(4)
        if self.ecm.mount is None:
            strayed = np.abs(np.subtract(ecm_joints, self.ecm.parked or 0)) > PARKED_WITHIN
            return None if strayed.any() else np.eye(4)
        if not np.isfinite(ecm_joints).all():
            return None
        return inverse(ECM_CLASSIC.frames(ecm_joints)[-1] @ np.array(self.ecm.mount))
