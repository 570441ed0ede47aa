"""From the names in a JointState, in any dVRK version, to the channels of a layout."""

import re
from collections.abc import Sequence
from functools import lru_cache

from toolseg_ros.stream.layout import ECM_JOINTS, PSM_JOINTS
from toolseg_ros.stream.messages import Message
from toolseg_ros.stream.topics import joint_source

_NAME = re.compile(r"(?:(?:psm\d|ecm)[_/])?(?:outer_)?(?P<joint>.*?)(?:_?(?P<half>[12]))?")
_LARGEST = 1e6  # No joint gets near it; NaN, infinity and uninitialised memory fail the test.


def channel_values(topic: str, msg: Message) -> dict[str, float]:
    """Return the usable values of a JointState by channel, such as `PSM1/yaw/velocity`."""
    source = joint_source(topic)
    if source is None:
        return {}
    values = joint_values(*source, tuple(msg.name), msg.position, msg.velocity)
    return {f"{source[0]}/{joint}": value for joint, value in values.items()}


def joint_values(
    arm: str,
    is_jaw: bool,
    names: tuple[str, ...],
    positions: Sequence[float],
    velocities: Sequence[float],
) -> dict[str, float]:
    """Return the usable values by `joint` and `joint/velocity`, leaving the others out."""
    values = {}
    for joint, entries in _entries(arm, is_jaw, names).items():
        for key, array in ((joint, positions), (f"{joint}/velocity", velocities)):
            if entries[-1] < len(array):
                value = sum(float(array[entry]) for entry in entries)
                if abs(value) < _LARGEST:
                    values[key] = value
    return values


def lacks_tool(names: tuple[str, ...]) -> bool:
    """Tell whether a PSM reports the four drive discs that a tool would engage."""
    return any("disc" in name for name in names)


def has_snake_tool(names: tuple[str, ...]) -> bool:
    """Tell whether a PSM reports each wrist angle in two halves."""
    return any("wrist" in name and name.endswith("2") for name in names)


@lru_cache(maxsize=64)
def _entries(arm: str, is_jaw: bool, names: tuple[str, ...]) -> dict[str, list[int]]:
    """Map each joint to the array entries that sum to it: two for a snake tool's wrist."""
    if is_jaw and len(names) <= 1:
        return {"jaw": [0]}
    known = ("jaw",) if is_jaw else ECM_JOINTS if arm == "ECM" else PSM_JOINTS
    parts: dict[str, dict[str | None, int]] = {}
    for entry, name in enumerate(names):
        match = _NAME.fullmatch(name.lower())
        if match and match["joint"] in known:
            parts.setdefault(match["joint"], {})[match["half"]] = entry
    return {
        joint: sorted(halves.values())
        for joint, halves in parts.items()
        if set(halves) in ({None}, {"1", "2"})
    }
