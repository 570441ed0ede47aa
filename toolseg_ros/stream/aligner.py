"""The synchroniser: gives each picture its joint vector, and never waits for one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toolseg_ros.arrays import ArmJoints, Joints
from toolseg_ros.stream.arms import ArmReading, ArmState, choose_stand_ins, read_arm
from toolseg_ros.stream.joints import HOLD, JointTrack
from toolseg_ros.stream.layout import PSM_JOINTS, JointLayout, joints_of
from toolseg_ros.stream.messages import SECOND, Message
from toolseg_ros.stream.topics import joint_source

_LONGEST_GAP = SECOND  # A longer wait between two pictures starts a new window.
_NOTED_FOR = 5 * SECOND  # Long enough for diagnostics to show a single event.
_REPLACED_AFTER = SECOND  # A hiccup must not hand an arm's slot to a parked one.


class Alignment(NamedTuple):
    """What a picture gets: joints in the layout, NaN where absent, and whether to reset."""

    joints: Joints
    starts_window: bool


class Aligner:
    """Aligns joint messages with the pictures of one camera.

    Feed both in arrival order, from one thread. Arrival times are in nanoseconds on any one
    clock that never goes back. `video_delay` is how many seconds a picture predates its stamp.
    """

    def __init__(self, layout: JointLayout, video_delay: float = 0.0) -> None:
        self.layout = layout
        self.video_delay = video_delay
        self.stand_ins: dict[str, str] = {}
        """The PSM that gave the last picture its values for an absent arm of the layout."""
        self.arm_joints: ArmJoints = {}
        """The last picture's values under each arm's own name, in the layout or not."""
        self._channels = [channel.partition("/")[::2] for channel in layout.channels]
        self._wanted = {arm: [j for a, j in self._channels if a == arm] for arm in layout.arms}
        self._tracks: dict[str, JointTrack] = {}
        self._clock = _CameraClock()
        self._states = dict.fromkeys(layout.arms, ArmState.SILENT)

    def add_joints(self, topic: str, msg: Message, arrival_ns: int) -> None:
        """Take a JointState. One from a topic that measures no PSM or ECM is ignored."""
        if topic not in self._tracks:
            source = joint_source(topic)
            if source is None:
                return
            self._tracks[topic] = JointTrack(*source)
            # The robot's own topic comes before its like in a namespace, such as a simulator's.
            self._tracks = dict(sorted(self._tracks.items(), key=lambda t: (len(t[0]), t[0])))
        self._tracks[topic].add(msg, arrival_ns)

    def align(self, stamp_ns: int, arrival_ns: int) -> Alignment:
        """Take the next picture, and return its joints from the messages so far."""
        previous_arrival = self._clock.arrival or 0
        tick = self._clock.tick(stamp_ns, arrival_ns)
        for track in self._tracks.values():
            if tick.rewound > HOLD:
                track.forget_if_older(previous_arrival)
            if tick.stamp is not None:
                track.compare_clocks(tick.stamp, arrival_ns)
        moment = tick.stamp, arrival_ns, round(self.video_delay * SECOND)
        arms, self.stand_ins = self._read(*moment)
        self.arm_joints = self._read_by_arm(*moment)
        self._states = {arm: reading.state for arm, reading in arms.items()}
        joints = [arms[arm].values.get(joint, np.nan) for arm, joint in self._channels]
        return Alignment(np.array(joints, np.float32), tick.starts_window)

    def arm_states(self, arrival_ns: int | None = None) -> dict[str, ArmState]:
        """Return each arm's state at the last picture, or at `arrival_ns` if that is long after."""
        last = self._clock.arrival
        if arrival_ns is None or (last is not None and arrival_ns - last <= HOLD):
            return dict(self._states)
        return {arm: reading.state for arm, reading in self._read(None, arrival_ns, 0)[0].items()}

    def conditions(self) -> list[str]:
        """Name what is amiss with stamps and clocks, as of the last picture."""
        return self._clock.conditions() + self.other_clocks()

    def other_clocks(self) -> list[str]:
        """Name each arm whose clock is not the camera's, as of the last picture."""
        offsets = {
            track.arm: track.clock_offset / SECOND
            for track in self._tracks.values()
            if track.clock_offset and track.is_advancing(self._clock.arrival or 0)
        }
        return [
            f"{arm}'s clock is {abs(offset):.1f} s {'ahead of' if offset > 0 else 'behind'} "
            "the camera's: joints are matched by arrival time"
            for arm, offset in sorted(offsets.items())
        ]

    def _read(
        self, stamp: int | None, arrival: int, delay: int
    ) -> tuple[dict[str, ArmReading], dict[str, str]]:
        """Read every arm of the layout, and say which other PSM, if any, stood in for it."""

        def read(arm: str, wanted: Sequence[str]) -> ArmReading:
            return read_arm(self._tracks_of(arm), wanted, stamp, arrival, delay)

        arms = {arm: read(arm, wanted) for arm, wanted in self._wanted.items()}
        vacant = [arm for arm in arms if self._is_vacant(arm, arrival)]
        spares = {track.arm for track in self._tracks.values()} - set(arms) if vacant else set()
        at_work = [spare for spare in spares if read(spare, PSM_JOINTS).state.has_tool]
        stand_ins = choose_stand_ins(vacant, at_work)
        for arm, spare in stand_ins.items():
            values, state = read(spare, self._wanted[arm])
            arms[arm] = ArmReading(values, ArmState.REPLACED if state.ok else state)
        return arms, stand_ins

    def _read_by_arm(self, stamp: int | None, arrival: int, delay: int) -> ArmJoints:
        found = {}
        for arm in sorted({track.arm for track in self._tracks.values()}):
            joints = joints_of(arm)
            if values := read_arm(self._tracks_of(arm), joints, stamp, arrival, delay).values:
                found[arm] = np.array([values.get(joint, np.nan) for joint in joints], np.float32)
        return found

    def _tracks_of(self, arm: str) -> list[JointTrack]:
        return [track for track in self._tracks.values() if track.arm == arm]

    def _is_vacant(self, arm: str, arrival: int) -> bool:
        return not any(
            track.sampled is not None and arrival - track.sampled <= _REPLACED_AFTER
            for track in self._tracks_of(arm)
        )


class _Tick(NamedTuple):
    """A picture's place in time."""

    stamp: int | None
    """None if it is zero or repeated, so that only the arrival tells when it was taken."""
    starts_window: bool
    rewound: int
    """Nanoseconds by which the stamp went back, or 0."""


class _CameraClock:
    """Follows one camera. All times are in nanoseconds."""

    def __init__(self) -> None:
        self.arrival: int | None = None
        """Of the latest picture."""
        self._stamp = 0  # The latest that was not zero.
        self._trusted = False
        self._notes: dict[str, int] = {}

    def tick(self, stamp: int, arrival: int) -> _Tick:
        """Take the next picture."""
        trusted = stamp not in (0, self._stamp)
        rewound = max(self._stamp - stamp, 0) if trusted else 0
        if self.arrival is None:
            wait = 0
        else:
            wait = stamp - self._stamp if trusted and self._trusted else arrival - self.arrival
        starts_window = self.arrival is None or rewound > 0 or wait > _LONGEST_GAP

        if not trusted:
            fault = "repeat" if stamp else "are zero"
            self._notes[f"image stamps {fault}: joints are matched by arrival time"] = arrival
        if rewound:
            self._notes["image stamps went backwards, as in a looping bag: new window"] = arrival
        if wait > _LONGEST_GAP:
            self._notes["a gap of over a second between images: new window"] = arrival

        self.arrival, self._stamp, self._trusted = arrival, stamp or self._stamp, trusted
        return _Tick(stamp if trusted else None, starts_window, rewound)

    def conditions(self) -> list[str]:
        """Name what was unusual in the last few seconds of pictures."""
        now = self.arrival or 0
        return [note for note, seen in self._notes.items() if now - seen <= _NOTED_FOR]
