"""What was seen of a live rig, and the command lines that suit it."""

import shlex
from dataclasses import dataclass, field

from toolseg_ros.node.camera_choice import right_eye
from toolseg_ros.recordings import Survey, layout_lines
from toolseg_ros.stream import camera_info_topic, joint_source

_LAUNCH = ["ros2", "launch", "toolseg", "segment.launch.py"]
_TWO_EYES_WIDE = 2.4  # Width over height. One eye is 16:9 at most, and two are at least 2 x 5:4.


@dataclass
class RigView:
    """Empty, it stands for a machine with no ROS."""

    survey: Survey = field(default_factory=Survey)
    all_topics: set[str] = field(default_factory=set)
    cameras: list[str] = field(default_factory=list)
    camera: str | None = None
    camera_notes: dict[str, str] = field(default_factory=dict)
    node_reports: dict[str, str] = field(default_factory=dict)
    """The last diagnostics of each running segment_node, by the name of the status."""

    def findings(self) -> dict[str, list[str]]:
        """Return lines under headings."""
        camera = list(self.camera_notes.values())
        if self.camera and not self.survey.streams[self.camera].count:
            camera.append("PROBLEM: it has a publisher, but no image came")
        reports = [f"{name}: {message}" for name, message in self.node_reports.items()]
        return {
            "Camera": camera,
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
        if any(w / h > _TWO_EYES_WIDE for w, h in self.survey.streams[camera].sizes if h):
            arguments.append("stereo:=side_by_side")
        if (delay := round(self.survey.delay.estimate().seconds or 0, 3)) > 0:
            arguments.append(f"video_delay:={delay}")
        return arguments

    def _worth_recording(self, camera: str) -> list[str]:
        """Name measurements only, so that playing the bag cannot command the robot."""
        joints = sorted(filter(joint_source, self.survey.streams))
        return [camera, *({camera_info_topic(camera)} & self.all_topics), *joints]
