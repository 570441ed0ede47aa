"""A ROS bag, replayed in arrival order through the synchroniser that the node uses."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import count, islice
from pathlib import Path

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import MaskFolder, StorePlace, TopicLabels
from toolseg_ros.recordings.bag.labels import MaskTopic, find_labels, labelled_frames
from toolseg_ros.recordings.bag.messages import (
    DECODED_TYPES,
    BagMessage,
    StampNames,
    deserialise,
    find_image_topic,
    image_topics,
)
from toolseg_ros.recordings.bag.reader import BagReader
from toolseg_ros.recordings.inspect.survey import StreamStats, Survey
from toolseg_ros.recordings.reading import Arrival, JointMessage, Picture, Reading
from toolseg_ros.recordings.recording import ReadOptions, Recording
from toolseg_ros.stream import (
    Frame,
    JointLayout,
    camera_topics,
    choose_camera,
    joint_source,
    joint_topics,
    label_topics,
    stamp_ns,
)


class BagRecording(Recording):
    """Frames are named by header stamp. A bag with no camera opens, but has no frames to give."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self.bag = BagReader(path)
        self.topics = self.bag.types
        """The type of each topic that has messages."""

    @cached_property
    def camera(self) -> str:
        """The topic that the frames come from."""
        typed = self.options.image_topic
        if typed is None:
            try:
                return choose_camera(self.topics)
            except ToolsegError as fault:
                hint = " with --image" if camera_topics(self.topics) else ""
                raise ToolsegError(f"{self.path}: {fault}{hint}") from None
        if topic := find_image_topic(self.topics, typed):
            return topic
        choices = ", ".join(image_topics(self.topics)) or "none"
        raise ToolsegError(f"{self.path} has no images on {typed}; its image topics: {choices}")

    @cached_property
    def rate(self) -> float | None:
        stats = StreamStats()
        for message in islice(self.bag.messages([self.camera]), 30):
            with suppress(ToolsegError):
                stats.add(stamp_ns(deserialise(message).header), message.arrival_ns)
        return stats.rate

    @property
    def _length(self) -> int:
        return self.bag.counts[self.camera]

    @property
    def store_place(self) -> StorePlace:
        is_part = self.path.is_file() and (self.path.parent / "metadata.yaml").exists()
        camera = self.camera.removesuffix("/compressed")
        return StorePlace(self.path.parent if is_part else self.path, camera, self.half)

    @property
    def layout(self) -> JointLayout:
        return topic_layout(self.bag)

    def has_topic(self, name: str) -> bool:
        return find_image_topic(self.topics, name) is not None

    def files(self) -> list[Path]:
        return [*self.bag.files, *self.labels.files()]

    def surveyed_frames(self, survey: Survey) -> Iterator[Frame]:
        try:
            self.camera  # noqa: B018
        except ToolsegError:
            # With no camera to choose, the topics are still worth seeing.
            for _ in arrivals(self.bag, None, Reading(survey=survey)):
                pass
        else:
            yield from super().surveyed_frames(survey)

    def messages(self) -> Iterator[BagMessage]:
        """Yield camera images, labels and measured joints for replay: never a command topic."""
        topics = {
            *camera_topics(self.topics),
            *label_topics(self.topics),
            *joint_topics(self.topics),
        }
        for typed in filter(None, (self.options.image_topic, self.options.labels)):
            topics.add(find_image_topic(self.topics, typed) or "")
        places, numbers = count(), self.options.frames
        return (
            message
            for message in self.bag.messages(topics & self.topics.keys())
            if numbers is None or message.topic != self.camera or next(places) in numbers
        )

    def _own_labels(self) -> MaskFolder | TopicLabels:
        found = find_labels(self.path, self.bag, self.camera, self.options.labels, self.store_place)
        if isinstance(found, MaskFolder):
            return found
        frames = partial(labelled_frames, self.bag, found, self.camera)
        return TopicLabels(found, self.bag.counts[found], frames, partial(self.bag.decoded, found))

    def _arrivals(self, reading: Reading) -> Iterator[Arrival]:
        source, names = self.labels.topic, []
        with tempfile.TemporaryFile() as spool:
            masks = MaskTopic(self.bag, source.name, self.camera, spool) if source else None
            for item in arrivals(self.bag, self.camera, reading):
                if isinstance(item, JointMessage):
                    yield item
                    continue
                names.append(item.name)
                if not reading.wants(item.name):
                    yield item._replace(image=None)
                else:
                    yield item._replace(mask=masks.read(item.name)) if masks else item
            if masks and not reading.only and reading.numbers is None:
                masks.report_strays()
        self.labels.counted.only(names)


def topic_layout(bag: BagReader) -> JointLayout:
    """Lay out the joints that the bag has topics for."""
    sources = filter(None, map(joint_source, joint_topics(bag.types)))
    return JointLayout.in_usual_order(
        {
            channel
            for arm, is_jaw in sources
            for channel in JointLayout.of_arms(arm).channels
            if channel.endswith("/jaw") == is_jaw
        }
    )


def arrivals(bag: BagReader, camera: str | None, reading: Reading) -> Iterator[Arrival]:
    """Yield the camera's and the arms' messages, and show a survey all of the bag's."""
    wanted = {*joint_topics(bag.types), *([camera] if camera else [])}
    names, survey = StampNames(), reading.survey
    for message in bag.messages(bag.types if survey else wanted):
        topic, type_name, arrival_ns, _ = message
        msg = None
        if type_name in DECODED_TYPES:
            kind = "image" if topic == camera else "message"
            msg = reading.attempt(kind, topic, partial(deserialise, message))
        if survey:
            survey.add_message(topic, type_name, arrival_ns, msg)
        if msg is not None and topic == camera:
            stamp = stamp_ns(msg.header)
            yield Picture(arrival_ns, stamp, names.name(stamp), msg)
        elif msg is not None and topic in wanted:
            yield JointMessage(arrival_ns, topic, msg)
