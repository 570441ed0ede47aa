"""What a rig's streams hold, gathered message by message, live or recorded."""

from collections import Counter

from toolseg_ros.arrays import Rgb
from toolseg_ros.recordings.delay import DelayEstimator
from toolseg_ros.recordings.stream_stats import StreamStats
from toolseg_ros.stream import (
    IMAGE,
    Aligner,
    JointLayout,
    Message,
    channel_values,
    joint_source,
    stamp_ns,
)


class Survey:
    """Every stream's statistics, the joints that were seen, and the video delay."""

    def __init__(self) -> None:
        self.streams: dict[str, StreamStats] = {}
        self.delay = DelayEstimator()
        self.conditions: Counter[str] = Counter()
        """For how many pictures the synchroniser found each thing amiss."""
        self._channels: set[str] = set()

    @property
    def layout(self) -> JointLayout:
        """The joint positions for which a value was seen."""
        return JointLayout.in_usual_order(self._channels)

    def add_message(self, topic: str, type_name: str, arrival_ns: int, msg: Message = None) -> None:
        """Count a message from rclpy or rosbags. Without `msg`, only its arrival counts."""
        stream = self.streams.setdefault(topic, StreamStats(type_name))
        stamp = stamp_ns(msg.header) if hasattr(msg, "header") else None
        stream.add(stamp, arrival_ns)
        if type_name == IMAGE and msg is not None:
            stream.sizes[msg.width, msg.height] += 1
        if stamp and joint_source(topic):
            values = channel_values(topic, msg)
            positions = {name: value for name, value in values.items() if name.count("/") == 1}
            self._channels.update(positions)
            self.delay.add_joints(stamp, positions)

    def add_picture(self, topic: str, stamp_ns: int, rgb: Rgb) -> None:
        """Look at a decoded picture of the one chosen camera, after `add_message` counted it."""
        stream = self.streams[topic]
        if stream.type != IMAGE:
            stream.sizes[rgb.shape[1], rgb.shape[0]] += 1
        self.delay.add_picture(stamp_ns, rgb)

    def add_conditions(self, aligner: Aligner) -> None:
        """Note what the synchroniser says of the picture that it has just aligned."""
        states = aligner.arm_states().items()
        self.conditions.update(f"{arm}: {state}" for arm, state in states if not state.ok)
        self.conditions.update(note for note in aligner.conditions() if "clock" in note)
