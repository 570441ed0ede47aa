"""What was seen of a live rig, and the command lines that suit it."""

import shlex
from dataclasses import dataclass, field

from toolseg_ros.errors import ToolsegError
from toolseg_ros.node.video_signal import VideoSignal
from toolseg_ros.recordings import Survey, layout_lines
from toolseg_ros.stream import (
    Message,
    SideBySideWatch,
    camera_info_topic,
    decode_image,
    joint_source,
    right_eye,
    stamp_ns,
)

_LAUNCH = ["ros2", "launch", "toolseg", "segment.launch.py"]


@dataclass
class Rig:
    """Empty, it stands for a machine with no ROS."""

    survey: Survey = field(default_factory=Survey)
    all_topics: set[str] = field(default_factory=set)
    cameras: list[str] = field(default_factory=list)
    camera: str | None = None
    choice: str = ""
    """The camera's topic and transport, or why none was chosen."""
    side_by_side: bool = False
    duplicates: list[str] = field(default_factory=list)
    node_reports: dict[str, str] = field(default_factory=dict)
    """The last diagnostics of each running segment_node, by the name of the status."""
    _malformed: str = ""
    _signal_faults: set[str] = field(default_factory=set)
    _signal: VideoSignal = field(default_factory=VideoSignal)
    _watch: SideBySideWatch = field(default_factory=SideBySideWatch)

    def add_image(self, topic: str, image: Message, arrival_ns: int) -> None:
        """Count an image, and look at it if it is the chosen camera's."""
        self.survey.add_message(topic, self.survey.streams[topic].type, arrival_ns, image)
        if topic != self.camera:
            return
        try:
            rgb = decode_image(image)
        except ToolsegError as error:
            self._malformed = self._malformed or f"malformed image: {error}"
            return
        self.survey.add_picture(topic, stamp_ns(image.header), rgb)
        self.side_by_side |= self._watch.sees(rgb)
        self._signal.add(rgb, arrival_ns)
        self._signal_faults.update(self._signal.warnings)

    def findings(self) -> dict[str, list[str]]:
        """Return lines under headings."""
        problems = [*filter(None, [self._malformed]), *sorted(self._signal_faults)]
        if self.camera and not self.survey.streams[self.camera].count:
            problems.append("it has a publisher, but no image came")
        reports = [f"{name}: {message}" for name, message in self.node_reports.items()]
        return {
            "Camera": [self.choice, *(f"PROBLEM: {problem}" for problem in problems)],
            "Publishers": [f"PROBLEM: {problem}" for problem in self.duplicates],
            "Joints": layout_lines(self.survey.layout),
            "Video delay": [str(self.survey.delay.estimate())],
            "Node": reports or ["not running"],
        }

    def commands(self) -> dict[str, list[str]]:
        """Return lines to paste into a shell, under headings."""
        cameras = [self.camera] if self.camera else self.cameras
        launches = [[*_LAUNCH, *self._arguments(camera)] for camera in cameras] or [_LAUNCH]
        commands = {"Run": launches}
        if self.camera and (right := right_eye(self.camera)) in self.cameras:
            commands["Both eyes"] = [[*launches[0], f"image_right:={right}"]]
        if cameras:
            commands["Record"] = [
                ["ros2", "bag", "record", *self._worth_recording(c)] for c in cameras
            ]
        return {
            heading: [shlex.join(line) for line in lines] for heading, lines in commands.items()
        }

    def _arguments(self, camera: str) -> list[str]:
        arguments = [f"image:={camera}"]
        if self.side_by_side:
            arguments.append("stereo:=side_by_side")
        if (delay := round(self.survey.delay.estimate().seconds or 0, 3)) > 0:
            arguments.append(f"video_delay:={delay}")
        return arguments

    def _worth_recording(self, camera: str) -> list[str]:
        """Name measurements only, so that playing the bag cannot command the robot."""
        joints = sorted(filter(joint_source, self.survey.streams))
        return [camera, *({camera_info_topic(camera, self.all_topics)} & self.all_topics), *joints]
