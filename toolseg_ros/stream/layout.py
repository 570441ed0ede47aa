"""Which joint each entry of a joint vector holds."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from toolseg_ros.arrays import ArmJoints, Joints
from toolseg_ros.errors import ToolsegError

PSMS = ("PSM1", "PSM2", "PSM3")
PSM_JOINTS = ("yaw", "pitch", "insertion", "roll", "wrist_pitch", "wrist_yaw", "jaw")
ECM_JOINTS = ("yaw", "pitch", "insertion", "roll")
_UNNAMED = r"[a-z]+_\d+"  # A row of a data set's array that no dVRK joint accounts for.
_CHANNEL = re.compile(
    rf"(PSM\d/({'|'.join(PSM_JOINTS)}|{_UNNAMED})|ECM/({'|'.join(ECM_JOINTS)}|{_UNNAMED}))"
    "(/velocity)?"
)


def joints_of(arm: str) -> tuple[str, ...]:
    """Name the joints of a PSM or of the ECM."""
    return ECM_JOINTS if arm == "ECM" else PSM_JOINTS


@dataclass(frozen=True)
class JointLayout:
    """Channels in vector order, each `ARM/joint` for a position or `ARM/joint/velocity`."""

    channels: tuple[str, ...]

    def __post_init__(self) -> None:
        for channel in self.channels:
            if not _CHANNEL.fullmatch(channel):
                raise ToolsegError(
                    f"{channel!r} is no joint channel: write ARM/joint or ARM/joint/velocity, "
                    f"where PSM1, PSM2 and PSM3 have {', '.join(PSM_JOINTS)} "
                    f"and ECM has {', '.join(ECM_JOINTS)}"
                )
            if self.channels.count(channel) > 1:
                raise ToolsegError(f"the joint channel {channel} is listed twice")

    @classmethod
    def of_arms(cls, *arms: str) -> "JointLayout":
        """Lay out the positions of every joint of these arms."""
        return cls(tuple(f"{arm}/{joint}" for arm in arms for joint in joints_of(arm)))

    @classmethod
    def in_usual_order(cls, channels: Collection[str]) -> "JointLayout":
        """Lay out each PSM with its jaw, then the ECM, and then any other of these channels."""
        arms = sorted({name.partition("/")[0] for name in channels}, key=lambda a: (a == "ECM", a))
        usual = [channel for channel in cls.of_arms(*arms).channels if channel in channels]
        return cls(tuple(dict.fromkeys([*usual, *channels])))

    def __len__(self) -> int:
        return len(self.channels)

    @property
    def arms(self) -> tuple[str, ...]:
        """The arms, in order of first appearance."""
        return tuple(dict.fromkeys(channel.split("/")[0] for channel in self.channels))

    def indices(self, arm: str) -> list[int]:
        """Return the entries of the vector that belong to `arm`."""
        return [i for i, channel in enumerate(self.channels) if channel.startswith(f"{arm}/")]

    def by_arm(self, joints: Joints) -> ArmJoints:
        """Split a vector into the positions of each arm that has any."""
        values = zip(self.channels, joints.tolist(), strict=True)
        known = {channel: value for channel, value in values if math.isfinite(value)}
        arms = {
            arm: np.array([known.get(f"{arm}/{j}", np.nan) for j in joints_of(arm)], np.float32)
            for arm in self.arms
        }
        return {arm: own for arm, own in arms.items() if not np.isnan(own).all()}


DEFAULT_LAYOUT = JointLayout.of_arms("PSM1", "PSM2", "ECM")
