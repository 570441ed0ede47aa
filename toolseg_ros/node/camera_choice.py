"""Which topics the node's image inputs follow, as cameras come and go."""

import re
from collections.abc import Mapping

from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream import camera_topics, choose_camera

_SETTLING = 0.3
"""Seconds for which the cameras must stay the same. A rig's topics are not discovered at once."""

_RIGHT = {"left": "right", "Left": "Right", "LEFT": "RIGHT"}


class CameraChoice:
    """Follows `own_topic` if it was remapped or is published, and else looks for a camera."""

    def __init__(self, own_topic: str, remapped: bool) -> None:
        self.topic = own_topic
        self.doubt = ""
        """Why no camera was taken although there are some."""
        self._own_topic = own_topic
        self._remapped = remapped
        self._cameras: list[str] = []
        self._changed = 0.0
        self._passed_over: set[str] = set()

    def update(self, topics: Mapping[str, str], now: float) -> None:
        """Choose again among the published `topics`. `now` is in seconds."""
        if self._remapped or self._own_topic in topics:
            self.topic, self.doubt = self._own_topic, ""
            return
        if (cameras := camera_topics(topics)) != self._cameras:
            self._cameras, self._changed, self.doubt = cameras, now, ""
        if cameras and now - self._changed >= _SETTLING:
            self._choose(topics)

    def _choose(self, topics: Mapping[str, str]) -> None:
        try:
            best = choose_camera(topics)
        except ToolsegError as error:
            self.doubt = "" if self.topic in topics else f"{error} with image:=TOPIC"
        else:
            # While the left eye restarts, the right is the only camera, but not the one to mask.
            if best not in self._passed_over:
                self.topic = best
        if self.topic in topics:
            self._passed_over = set(self._cameras) - {self.topic}


def right_eye(left_topic: str) -> str | None:
    """Name the other eye of a rig, or return None if `left_topic` names no eye."""
    match = re.fullmatch(rf"(.*)({'|'.join(_RIGHT)})(.*)", left_topic)
    return match[1] + _RIGHT[match[2]] + match[3] if match else None
