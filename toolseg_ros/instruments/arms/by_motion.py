"""Naming instruments with no calibration: each gets the arm whose motion it clearly follows."""

import math
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from toolseg_ros.arrays import ArmJoints
from toolseg_ros.instruments.arms.motion import DELAYS, JointHistory, Match, match
from toolseg_ros.instruments.arms.shaft_end import ShaftEnd
from toolseg_ros.stream import NOMINAL_RATE, PSMS, SECOND

# In seconds:
_LOOK_EVERY, _JUDGE_EVERY, _CHECK_EVERY = 0.06, 0.19, 0.6
_SHORTEST, _SHORTEST_FOR_A_NAME, _LONGEST = 1.5, 2.4, 5.0  # of the motion that is judged
_OUT_OF_SIGHT = 1.5  # After this, another instrument may have taken its place and its id.
_DROPOUT = 0.3  # Joints are interpolated over a shorter silence.
_TURNED_FOR = 0.4

_FEWEST_LOOKS = 12
_SAME_WAY = math.cos(math.radians(25))  # No shaft turns further between two looks.

# In scores:
_CLEAR, _LEAD = 1.5, 0.7
# Evidence is the score beyond `_CLEAR`, times the seconds for which a match has been clear.
_ENOUGH, _ENOUGH_AMONG_STRANGERS, _SURE = 0.6, 2.0, 6.0
_REFUTED = 2.0  # A miss at which a name is taken back, unless it was sure.


@dataclass
class _Trail:
    """Where one instrument's shaft has lately been."""

    seen: float
    times: deque[float] = field(default_factory=deque)
    ends: deque[ShaftEnd] = field(default_factory=deque)
    arm: str | None = None
    sure: bool = False
    """Its name has held so long that a poor match more likely means a moved camera."""
    candidate: str | None = None
    evidence: float = 0.0
    turned: float | None = None
    """Since when its shaft has pointed another way, as after two ids were swapped."""

    @property
    def span(self) -> float:
        return self.times[-1] - self.times[0] if len(self.times) >= _FEWEST_LOOKS else 0

    def weigh(self, matches: Mapping[str, Match], clear: str | None, seconds: float) -> None:
        """Take the latest matches, and the arm that is clearly the best of them, if one is."""
        if clear != self.candidate:
            self.candidate, self.evidence = clear, 0
        if clear:
            self.evidence += (matches[clear].score - _CLEAR) * seconds
            self.sure = clear == self.arm and (self.sure or self.evidence >= _SURE)
        own = matches.get(self.arm) if self.arm else None
        if own and own.miss > _REFUTED and not self.sure:
            self.unname()

    def unname(self) -> None:
        self.arm, self.sure = None, False

    def add(self, now: float, end: ShaftEnd) -> None:
        if self.ends and (end.way / self.ends[-1].way).real < _SAME_WAY:
            self.turned = self.turned or now
            return
        self.turned = None
        self.times.append(now)
        self.ends.append(end)

    def drop_before(self, time: float) -> None:
        while self.times and self.times[0] < time:
            self.times.popleft()
            self.ends.popleft()


class MotionNamer:
    """Names the instruments of one eye. A name lasts while its instrument is followed."""

    def __init__(self) -> None:
        self._trails: dict[int, _Trail] = {}
        self._histories: dict[str, JointHistory] = {}
        self._silent: set[str] = set()
        """The PSMs that have had joints, and have none now."""
        self._stamp = 0
        self._now = self._looked = self._judged = 0.0

    def follow(
        self,
        ids: Collection[int],
        look: Callable[[], Mapping[int, ShaftEnd]],
        joints: ArmJoints,
        stamp_ns: int,
    ) -> dict[int, str]:
        """Take the next frame, and return the arm of each id that has one.

        `look` measures the shafts, and is not called for every frame, nor without joints.
        """
        passed = (stamp_ns - self._stamp) / SECOND if self._stamp else 0
        self._now += passed if passed > 0 else 1 / NOMINAL_RATE
        self._stamp, now = stamp_ns, self._now
        self._take_joints(joints)
        self._trails = {
            id_: trail
            for id_, trail in self._trails.items()
            if now - trail.seen <= _OUT_OF_SIGHT and now - (trail.turned or now) <= _TURNED_FOR
        }
        for id_ in ids:
            self._trails.setdefault(id_, _Trail(now)).seen = now
        if ids and (self._histories or self._silent) and now - self._looked >= _LOOK_EVERY:
            self._looked = now
            for trail in self._trails.values():
                trail.drop_before(now - _LONGEST)
            for id_, end in look().items():
                self._trails[id_].add(now, end)
            self._judge_when_due(ids)
        trails = ((id_, self._trails[id_]) for id_ in ids)
        return {id_: trail.arm for id_, trail in trails if trail.arm and not trail.turned}

    def _take_joints(self, joints: ArmJoints) -> None:
        now = self._now
        for arm, values in joints.items():
            own = values[:4].tolist()
            if arm not in (*PSMS, "ECM") or not math.isfinite(sum(own[:3])):
                continue
            if math.isfinite(own[3]):
                if arm not in self._histories:
                    self._restart()
                rows = self._histories.setdefault(arm, JointHistory()).rows
                rows.append([now, *(own if arm == "ECM" else own[:3])])
                while rows[0][0] < now - _LONGEST - DELAYS[-1]:
                    rows.popleft()
            elif arm != "ECM":  # With no roll, it holds no instrument.
                self._release(arm)
                self._histories.pop(arm, None)
            self._silent.discard(arm)
        for arm in [a for a, each in self._histories.items() if now - each.rows[-1][0] > _DROPOUT]:
            del self._histories[arm]
            self._silent |= {arm} - {"ECM"}

    def _restart(self) -> None:
        """Forget the motion that an arm which has just begun to report cannot be compared with."""
        for trail in self._trails.values():
            trail.drop_before(math.inf)

    def _release(self, arm: str) -> None:
        for trail in self._trails.values():
            if trail.arm == arm:
                trail.unname()

    def _judge_when_due(self, ids: Collection[int]) -> None:
        arms, held = self._histories.keys() - {"ECM"}, {self._trails[id_].arm for id_ in ids}
        wait = _JUDGE_EVERY if None in held and arms - held else _CHECK_EVERY
        if not arms or self._now - self._judged < wait:
            return
        passed, self._judged = min(self._now - self._judged, _CHECK_EVERY), self._now
        table = {
            id_: match(np.array(trail.times), trail.ends, self._histories)
            for id_, trail in self._trails.items()
            if trail.span >= _SHORTEST
        }
        # An instrument whose arm is not among these may follow one of them by chance for a while.
        needed = _ENOUGH_AMONG_STRANGERS if self._silent or len(table) > len(arms) else _ENOUGH
        for id_ in ids:
            trail, arm = self._trails[id_], self._clear_arm(id_, table)
            trail.weigh(table.get(id_, {}), arm, passed)
            if arm and trail.evidence >= needed and trail.span >= _SHORTEST_FOR_A_NAME:
                if arm != trail.arm:
                    self._release(arm)
                trail.arm = arm

    def _clear_arm(self, id_: int, table: Mapping[int, Mapping[str, Match]]) -> str | None:
        """Return the arm that an instrument follows, if no other arm or instrument comes near."""
        if not (own := table.get(id_)):
            return None
        arm = max(own, key=own.__getitem__)
        others = {other: trail for other, trail in self._trails.items() if other != id_}
        taken = {trail.arm for trail in others.values() if trail.sure}
        rivals = [own[name] for name in own.keys() - taken - {arm}]
        lead = own[arm].score - max([_CLEAR - _LEAD, *(rival.score for rival in rivals)])
        contested = any(
            (theirs := table[other][arm]).score > _CLEAR
            and theirs.miss <= 1
            and theirs == max(table[other].values())
            for other in others.keys() & table.keys()
        )
        return arm if lead >= _LEAD and own[arm].miss <= 1 and not contested else None
