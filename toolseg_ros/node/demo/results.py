"""What a run of the demo gives, live or offline."""

from dataclasses import dataclass, field

from toolseg_ros.arrays import Mask, Rgb


@dataclass
class Results:
    """Kept in memory, so that scoring and encoding take no CPU from the run itself."""

    masks: dict[str, Mask] = field(default_factory=dict)
    """By frame name."""
    overlays: list[Rgb] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)
    """Seconds."""
