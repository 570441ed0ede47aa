"""Finding a bag's own labels, and never another camera's or another bag's."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import MaskFolder, StorePlace, entries, holds_bag, inside, named_after
from toolseg_ros.recordings.stamp_names import StampNames, header_stamps
from toolseg_ros.recordings.storage.messages import find_image_topic, image_topics
from toolseg_ros.recordings.storage.reader import BagReader
from toolseg_ros.stream import camera_topics, label_topics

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
    stamps = list(header_stamps(bag, camera))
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
            for stamp in header_stamps(bag, camera):
                if stamp and not first_ns - reach <= stamp <= last_ns + reach:
                    break
                yield stamp
