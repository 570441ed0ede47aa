"""Which topics the node's image inputs follow, as cameras come and go."""

from collections.abc import Callable, Mapping, Sequence

from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream import camera_topics, choose_camera, right_eye

_SETTLING = 0.3
"""Seconds for which the cameras must stay the same. A rig's topics are not discovered at once."""


class Cameras:
    """The topic of the input `image` and, if there are `two`, of `image_right`."""

    def __init__(self, resolve: Callable[..., str], two: bool) -> None:
        """`resolve` is the node's `resolve_topic_name`."""
        self._own = {name: resolve(name) for name in ("image", "image_right")[: 1 + two]}
        self._remapped = {n for n, own in self._own.items() if own != resolve(n, only_expand=True)}
        self._left = CameraChoice(self._own["image"], "image" in self._remapped)
        self.topics = dict(self._own)

    def update(self, topics: Mapping[str, str], now: float) -> dict[str, str]:
        """Choose among the published `topics`, and return the inputs that turn to another."""
        self._left.update(topics, now)
        chosen = {"image": self._left.topic}
        if own := self._own.get("image_right"):
            is_set = "image_right" in self._remapped or own in topics
            chosen["image_right"] = own if is_set else right_eye(self._left.topic) or own
        changed = {name: topic for name, topic in chosen.items() if topic != self.topics[name]}
        self.topics = chosen
        return changed

    def describe(self, image_topics: Sequence[str]) -> str:
        """Say what there is to choose from, for when there are no masks."""
        listing = f"image topics: {', '.join(image_topics) or 'none'}"
        return f"{self._left.doubt}; {listing}" if self._left.doubt else listing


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
