"""Where a rig's arms are relative to its camera: all that is needed to project them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from toolseg_ros.arrays import Size
from toolseg_ros.robot.calibration_file import Contents, Ecm, Intrinsics, PlacedArm, as_rows
from toolseg_ros.robot.camera import Camera
from toolseg_ros.robot.instrument import Skeleton
from toolseg_ros.robot.kinematics import ECM_CLASSIC, PSM_CLASSIC, PSM_SI, Pose, inverse
from toolseg_ros.robot.lens import Lens
from toolseg_ros.robot.raster import Raster
from toolseg_ros.stream import PSM_JOINTS, JointLayout

PARKED_WITHIN = (0.01, 0.01, 0.002, 0.03)
"""How far each ECM joint may stray before the camera counts as moved: about 2 mm at the tools."""

_CHAINS = {"classic": PSM_CLASSIC, "si": PSM_SI}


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
        found = Contents.read(Path(path))
        return cls(found.camera.lens, found.arms, found.ecm, found.video_delay)

    def write(self, path: Path | str) -> None:
        """Save as YAML."""
        camera, arms = Intrinsics.of(self.lens), dict(self.arms)
        contents = Contents(camera=camera, ecm=self.ecm, arms=arms, video_delay=self.video_delay)
        contents.write(Path(path))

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
                links = Skeleton.posed(_CHAINS[arm.kind], base, own).links
                posed[name] = Skeleton(links, arm.jaw_length, arm.radius_offset)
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
