"""A bag's own labels, in a folder or on a topic, and never another camera's or bag's."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

import zstandard

from toolseg_ros.errors import ToolsegError, some
from toolseg_ros.labels import LabelMessages, MaskFolder, StorePlace, entries, inside, named_after
from toolseg_ros.recordings.bag.messages import (
    BagMessage,
    StampNames,
    deserialise,
    find_image_topic,
    image_topics,
)
from toolseg_ros.recordings.bag.reader import BagReader
from toolseg_ros.recordings.kinds import holds_bag
from toolseg_ros.stream import Message, camera_topics, label_topics, mask_topics, stamp_ns

_LAYERS = ("parts", "instruments")

logger = logging.getLogger(__name__)


def find_labels(
    path: Path, bag: BagReader, camera: str, chosen: str | None, stores: StorePlace
) -> MaskFolder | str:
    """Return a folder of masks, which may be empty, or the name of a mask topic."""
    if chosen is not None:
        return _chosen_labels(bag.types, chosen)
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link's neighbours, not its target's)
    return (
        MaskFolder.find(None, stores.others([*inside(path), *named_after(path)]))
        or _mask_topic(bag.types, camera)
        or _shared_folder(path, bag, camera)
    )


def _chosen_labels(topics: Mapping[str, str], chosen: str) -> MaskFolder | str:
    if topic := find_image_topic(topics, chosen):
        return topic
    if not Path(chosen).expanduser().is_dir():
        choices = ", ".join(image_topics(topics))
        raise ToolsegError(f"--labels {chosen} is neither a folder nor one of {choices}")
    return MaskFolder.find(chosen, [])


def _mask_topic(topics: Mapping[str, str], camera: str) -> str | None:
    """Take the mask topic whose name is nearer to this camera's than to any other's."""
    cameras = camera_topics(topics)
    nearness = {
        topic: _shared_words(topic, camera)
        for topic in label_topics(topics)
        if topic != camera
        and all(_shared_words(topic, camera) >= _shared_words(topic, other) for other in cameras)
        and not {"left", "right"} <= _words(topic) | _words(camera)
    }
    nearest = [topic for topic, words in nearness.items() if words == max(nearness.values())]
    if len(nearest) > 1:
        logger.warning(f"using no labels: choose one of {', '.join(nearest)} with --labels")
    if not label_topics(topics) and (doubtful := mask_topics(topics)):
        logger.info(
            f"not using {some(doubtful)}, which a model may have published: "
            "name a topic that holds true labels with --labels"
        )
    return nearest[0] if len(nearest) == 1 else None


def _words(topic: str) -> set[str]:
    return set(topic.lower().replace("_", "/").split("/")) - {"", "image", "raw", "compressed"}


def _shared_words(topic: str, other: str) -> int:
    return len(_words(topic) & _words(other))


def _shared_folder(path: Path, bag: BagReader, camera: str) -> MaskFolder:
    """Take from a `ground_truth/` beside the bag what no other bag there could claim."""
    masks = MaskFolder.find(None, [path.parent / "ground_truth"])
    if not masks or (path.parent / "images").is_dir():
        return MaskFolder()
    others = [entry for entry in entries(path.parent) if entry != path and holds_bag(entry)]
    if not others:
        return masks
    stamps = list(bag.stamps(camera))
    own = set(map(StampNames().name, stamps)) & masks.paths.keys()
    for other in others if own else []:
        claimed = set(map(StampNames().name, _stamps_near(other, min(stamps), max(stamps))))
        if contested := own & claimed:
            logger.warning(
                f"leaving out {len(contested)} masks in {masks.source} that fit both {path.name} "
                f"and {other.name}: move them to BAG_ground_truth, or pass --labels"
            )
            own -= contested
    return MaskFolder({name: file for name, file in masks.paths.items() if name in own})


def _stamps_near(path: Path, first_ns: int, last_ns: int) -> Iterator[int]:
    """Yield another bag's image stamps, without reading on if they are from another time."""
    with suppress(ToolsegError):
        bag = BagReader(path)
        reach = bag.duration_ns + 10**9
        for camera in camera_topics(bag.types):
            for stamp in bag.stamps(camera):
                if stamp and not first_ns - reach <= stamp <= last_ns + reach:
                    break
                yield stamp


class MaskTopic:
    """Finds each frame's mask by header stamp, however early or late it arrived.

    Its parts and ids, if the bag has any, are on `TOPIC/parts` and `TOPIC/instruments`. It reads
    these topics on its own, as far as it must. The messages that it passes on the way wait,
    compressed, in the temporary file `spool`.
    """

    def __init__(self, bag: BagReader, topic: str, camera: str, spool: IO[bytes]) -> None:
        self._bag, self._topic, self._camera = bag, topic, camera
        self._layers = _layer_topics(bag.types, topic)
        self._unread = self._named(bag.messages([topic, *self._layers.values()]))
        self._spool = spool
        self._waiting: dict[tuple[str, str], tuple[int, int]] = {}
        self._strays: list[str] = []

    def read(self, name: str) -> LabelMessages | None:
        """Find the label of the frame `name`, if it has one. Ask once for each frame."""
        if (mask := self._find(self._topic, name)) is None:
            return None
        found = {layer: self._find(topic, name) for layer, topic in self._layers.items()}
        return LabelMessages(mask, {layer: each for layer, each in found.items() if each})

    def report_strays(self) -> None:
        """Warn of the masks that no frame asked for."""
        left = [*self._waiting, *(key for key, _ in self._unread)]
        if strays := [name for topic, name in left if topic == self._topic] + self._strays:
            logger.warning(
                f"{len(strays)} of {self._bag.counts[self._topic]} masks on {self._topic} match no "
                f"frame's stamp ({some(strays)})"
            )

    def _find(self, topic: str, name: str) -> Message | None:
        if (topic, name) in self._waiting:
            offset, length = self._waiting.pop((topic, name))
            self._spool.seek(offset)
            data = zstandard.decompress(self._spool.read(length))
            return deserialise(BagMessage(topic, self._bag.types[topic], 0, data))
        for other, message in self._unread:
            if other == (topic, name):
                return deserialise(message)
            offset = self._spool.seek(0, os.SEEK_END)
            self._waiting[other] = offset, self._spool.write(zstandard.compress(message.data, 1))
        return None

    def _named(
        self, messages: Iterator[BagMessage]
    ) -> Iterator[tuple[tuple[str, str], BagMessage]]:
        """Yield each message under its topic and its frame's name."""
        names: defaultdict[str, StampNames] = defaultdict(StampNames)
        for message in messages:
            topic, is_mask = message.topic, message.topic == self._topic
            try:
                stamp = stamp_ns(deserialise(message).header)
            except ToolsegError:
                self._strays += ["unreadable"] * is_mask
                continue
            if stamp or _can_trust_order(self._bag, topic, self._camera):
                yield (topic, names[topic].name(stamp)), message
            elif is_mask:
                self._strays.append("stamp 0")


def _layer_topics(topics: Mapping[str, str], masks: str) -> dict[str, str]:
    below = masks.removesuffix("/compressed")
    return {
        layer: topic
        for layer in _LAYERS
        for form in ("/compressed", "")
        if (topic := find_image_topic(topics, f"{below}/{layer}{form}"))
    }


def labelled_frames(bag: BagReader, topic: str, camera: str) -> list[str]:
    """Name the frames that the masks on `topic` are for."""
    names, trust_order = StampNames(), _can_trust_order(bag, topic, camera)
    return [names.name(stamp) for stamp in bag.stamps(topic) if stamp or trust_order]


def _can_trust_order(bag: BagReader, topic: str, camera: str) -> bool:
    # Without stamps only the order is left, and that says nothing once a mask is missing.
    return bag.counts[topic] == bag.counts[camera]
