"""The stage after the tracker that gives each instrument its arm."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from toolseg_ros.arrays import ArmJoints
from toolseg_ros.instruments.arms.by_motion import MotionNamer
from toolseg_ros.instruments.arms.calibrated import Arms
from toolseg_ros.instruments.arms.projections import Projections
from toolseg_ros.instruments.arms.shaft_end import find_shaft_ends
from toolseg_ros.instruments.instrument import IdImage, Instrument
from toolseg_ros.instruments.planes import Planes


class Named(NamedTuple):
    """One frame's instruments, with what is known of their arms."""

    instruments: tuple[Instrument, ...]
    ids: IdImage
    arms: Arms | None


class ArmNamer:
    """Names one eye's instruments: by a calibration, else by motion, else as the other eye."""

    def __init__(self) -> None:
        self._other_eye: ArmNamer | None = None
        self.reset()

    def reset(self) -> None:
        """Forget every name."""
        self._by_motion = MotionNamer()
        self._unshared: Mapping[int, str] = {}

    def share_names(self, other: "ArmNamer") -> None:
        """Give an id the same name here and in the other eye."""
        self._other_eye, other._other_eye = other, self

    def name(
        self,
        planes: Planes,
        ids: IdImage,
        instruments: Sequence[Instrument],
        projections: Projections | None,
        joints: ArmJoints,
        stamp_ns: int,
    ) -> Named:
        """Take the next frame. `stamp_ns` is 0 if it has no stamp."""
        if projections:
            ids, instruments = projections.assign(planes, ids, instruments)
        present = [each.id for each in instruments]
        names = {each.id: each.arm for each in instruments if each.arm}
        by_motion = self._by_motion.follow(
            present, lambda: find_shaft_ends(planes, ids.labels, present), joints, stamp_ns
        )
        self._unshared = names = _with_more(names, by_motion)
        if other := self._other_eye:  # Each is read once, so that a stopped eye leaves no names.
            names, other._unshared = _with_more(names, other._unshared), {}
        named = tuple(replace(each, arm=names.get(each.id)) for each in instruments)
        return Named(named, ids, _as_arms(projections, ids, named) if projections else None)


def _as_arms(projections: Projections, ids: IdImage, instruments: Sequence[Instrument]) -> Arms:
    """Describe the calibrated arms. Only one whose projection is in use has a tip and a level."""
    unused = projections.each.keys() - projections.figures.keys()
    shown = [each for each in instruments if each.arm not in unused]
    seen = {each.arm: each.tip for each in shown}
    tips = {arm: seen.get(arm) or tip for arm, tip in projections.tips.items()}
    return Arms(projections.each, projections.iou, projections.fault, tips, ids, shown)


def _with_more(names: dict[int, str], more: Mapping[int, str]) -> dict[int, str]:
    """Add the names that contradict none."""
    return {id_: arm for id_, arm in more.items() if arm not in names.values()} | names
