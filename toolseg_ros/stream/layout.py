"""Which joint each entry of a joint vector holds."""

from dataclasses import dataclass

PSM_JOINTS = ("yaw", "pitch", "insertion", "roll", "wrist_pitch", "wrist_yaw", "jaw")
ECM_JOINTS = ("yaw", "pitch", "insertion", "roll")


@dataclass(frozen=True)
class JointLayout:
    """Channels in vector order, each `ARM/joint` for a position or `ARM/joint/velocity`."""

    channels: tuple[str, ...]

    @classmethod
    def of_arms(cls, *arms: str) -> "JointLayout":
        """Lay out the positions of every joint of these arms."""
        return cls(
            tuple(
                f"{arm}/{joint}"
                for arm in arms
                for joint in (ECM_JOINTS if arm == "ECM" else PSM_JOINTS)
            )
        )

    def __len__(self) -> int:
        return len(self.channels)

    @property
    def arms(self) -> tuple[str, ...]:
        """The arms, in order of first appearance."""
        return tuple(dict.fromkeys(channel.split("/")[0] for channel in self.channels))

    def indices(self, arm: str) -> list[int]:
        """Return the entries of the vector that belong to `arm`."""
        return [i for i, channel in enumerate(self.channels) if channel.startswith(f"{arm}/")]


DEFAULT_LAYOUT = JointLayout.of_arms("PSM1", "PSM2", "ECM")
