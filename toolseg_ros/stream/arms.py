"""One arm's values at a moment, from its topics, and its state in plain words."""

from collections.abc import Iterable, Sequence
from enum import Enum
from functools import cache
from typing import NamedTuple

from toolseg_ros.stream.joints import HOLD, JointTrack
from toolseg_ros.stream.layout import JointLayout


class ArmState(Enum):
    """What an arm's topics are doing. `str(state)` is the text for diagnostics."""

    OK = "ok"
    SNAKE_TOOL = "ok, with a snake tool"
    REPLACED = "ok, from another PSM that stands in for it"
    NO_TOOL = "no tool"
    NO_JAW = "no jaw values"
    JAW_FROZEN = "jaw frozen: its stamp is stale"
    INCOMPLETE = "some values are NaN or missing"
    SILENT = "silent"
    UNHOMED = "off or not homed: its stamp is 0"
    STALE = "stale: its stamp stands still"
    OUT_OF_STEP = "out of step: no sample within 100 ms of the picture"
    UNUSABLE = "unusable: its values are empty or NaN, or their names unknown"

    def __str__(self) -> str:
        return self.value

    @property
    def ok(self) -> bool:
        """Whether the arm gives all that the layout asks of it."""
        return self in (ArmState.OK, ArmState.SNAKE_TOOL, ArmState.REPLACED)

    @property
    def has_tool(self) -> bool:
        """Whether the arm gives all its joints, but perhaps the jaw."""
        return self.ok or self in (ArmState.NO_JAW, ArmState.JAW_FROZEN)


class ArmReading(NamedTuple):
    """Values by `joint` or `joint/velocity`; those that are absent are left out."""

    values: dict[str, float]
    state: ArmState


def read_arm(
    tracks: list[JointTrack], wanted: Sequence[str], stamp: int | None, arrival: int, delay: int
) -> ArmReading:
    """Read the `wanted` values `delay` before a picture's stamp or arrival, in nanoseconds.

    Of several topics for the arm, or for its jaw, the first that has a sample is read.
    """
    moment = None if stamp is None else stamp - delay, arrival - delay
    own = [track for track in tracks if not track.is_jaw]
    jaws = [track for track in tracks if track.is_jaw]
    of_arm = next(filter(None, (track.read(*moment) for track in own)), None)
    of_jaw = next(filter(None, (track.read(*moment) for track in jaws)), None)
    found: dict[str, float] = {}
    names: tuple[str, ...] = ()
    for sample, values in filter(None, (of_arm, of_jaw)):
        names += sample.names
        found |= values
    values = {name: found[name] for name in wanted if name in found}
    missing = {name.partition("/")[0] for name in wanted if name not in values}

    if any("disc" in name for name in names):  # The four that a tool would engage.
        state = ArmState.NO_TOOL
    elif not missing:
        in_halves = any("wrist" in name and name.endswith("2") for name in names)
        state = ArmState.SNAKE_TOOL if in_halves else ArmState.OK
    elif not of_arm:
        state = _why_no_sample(own, arrival)
    elif missing == {"jaw"}:
        frozen = _why_no_sample(jaws, arrival) is ArmState.STALE
        state = ArmState.JAW_FROZEN if frozen else ArmState.NO_JAW
    else:
        state = ArmState.INCOMPLETE if set(values) - {"jaw"} else ArmState.UNUSABLE
    return ArmReading(values, state)


def choose_stand_ins(vacant: Iterable[str], spares: Iterable[str]) -> dict[str, str]:
    """Give the layout's vacant PSMs, last first, to PSMs outside it: so PSM3 replaces PSM2."""
    places, psms = (sorted(set(arms) - {"ECM"}) for arms in (vacant, spares))
    return dict(zip(reversed(places), psms, strict=False))


@cache
def source_channels(present: tuple[str, ...], layout: JointLayout) -> list[str]:
    """Name the channel that fills each of `layout`'s: its own, or that of a PSM that stands in."""
    stand_ins = choose_stand_ins(set(layout.arms) - set(present), set(present) - set(layout.arms))
    parts = (channel.partition("/") for channel in layout.channels)
    return [f"{stand_ins.get(arm, arm)}/{joint}" for arm, _, joint in parts]


def _why_no_sample(tracks: list[JointTrack], arrival: int) -> ArmState:
    track = max(tracks, key=lambda track: track.heard, default=None)
    if track is None or arrival - track.heard > HOLD:
        return ArmState.SILENT
    if track.unstamped:
        return ArmState.UNHOMED
    return ArmState.OUT_OF_STEP if track.is_advancing(arrival) else ArmState.STALE
