"""Which topics the node's image inputs follow, as cameras come and go."""

from collections.abc import Callable, Mapping, Sequence

from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream import camera_topics, choose_camera, right_eye

_SETTLING = 0.3
"""Seconds for which the cameras must stay the same. A rig's topics are not discovered at once."""


class Cameras:
    """The topic of the input `image` and, if there are `two`, of `image_right`.

    An input follows its own topic if that was remapped or is published, and else looks for one.
    """

    def __init__(self, resolve: Callable[..., str], two: bool) -> None:
        """`resolve` is the node's `resolve_topic_name`."""
        self._own = {name: resolve(name) for name in ("image", "image_right")[: 1 + two]}
        self._remapped = {n for n, own in self._own.items() if own != resolve(n, only_expand=True)}
        self.topics = dict(self._own)
        self._doubt = ""  # Why no camera was taken although there are some.
        self._cameras: list[str] = []
        self._changed = 0.0
        self._passed_over: set[str] = set()

    def update(self, topics: Mapping[str, str], now: float) -> dict[str, str]:
        """Choose among the published `topics` at `now` seconds. Return the inputs that changed."""
        before = self.topics
        own = {n: t for n, t in self._own.items() if n in self._remapped or t in topics}
        if "image" in own:
            left, self._doubt = own["image"], ""
        else:
            left = self._find_camera(before["image"], topics, now)
        self.topics = {"image": left}
        if usual := self._own.get("image_right"):
            self.topics["image_right"] = own.get("image_right") or right_eye(left) or usual
        return {name: topic for name, topic in self.topics.items() if topic != before[name]}

    def describe(self, image_topics: Sequence[str]) -> str:
        """Say what there is to choose from, for when there are no masks."""
        listing = f"image topics: {', '.join(image_topics) or 'none'}"
        return f"{self._doubt}; {listing}" if self._doubt else listing

    def _find_camera(self, current: str, topics: Mapping[str, str], now: float) -> str:
        if (cameras := camera_topics(topics)) != self._cameras:
            self._cameras, self._changed, self._doubt = cameras, now, ""
        if not cameras or now - self._changed < _SETTLING:
            return current
        try:
            best = choose_camera(topics)
        except ToolsegError as error:
            best = current
            self._doubt = "" if current in topics else f"{error} with image:=TOPIC"
        # While the left eye restarts, the right is the only camera, but not the one to mask.
        chosen = current if best in self._passed_over else best
        if chosen in topics:
            self._passed_over = set(cameras) - {chosen}
        return chosen
