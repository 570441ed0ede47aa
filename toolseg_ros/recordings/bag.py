"""A ROS bag, replayed in arrival order through the synchroniser that the node uses."""

import tempfile
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import MaskFolder, StorePlace, TopicLabels
from toolseg_ros.recordings.assembly import Assembly
from toolseg_ros.recordings.bag_joints import arrivals, topic_layout
from toolseg_ros.recordings.bag_labels import find_labels
from toolseg_ros.recordings.mask_topic import MaskTopic, labelled_frames
from toolseg_ros.recordings.recording import ReadOptions, Recording, Wanted
from toolseg_ros.recordings.stamp_names import StampNames
from toolseg_ros.recordings.storage.bag_file import BagMessage
from toolseg_ros.recordings.storage.messages import deserialise, find_image_topic, image_topics
from toolseg_ros.recordings.storage.reader import BagReader
from toolseg_ros.recordings.stream_stats import StreamStats
from toolseg_ros.recordings.survey import Survey
from toolseg_ros.stream import (
    Aligner,
    Frame,
    JointLayout,
    camera_topics,
    choose_camera,
    decode_image,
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
        stats, assembly = StreamStats(), Assembly(str(self.path), None)
        for message in islice(self.bag.messages([self.camera]), 30):
            if msg := assembly.attempt("image", self.camera, partial(deserialise, message)):
                stats.add(stamp_ns(msg.header), message.arrival_ns)
        return stats.rate

    @property
    def frame_count(self) -> int:
        return self.bag.counts[self.camera]

    @property
    def store_place(self) -> StorePlace:
        is_part = self.path.is_file() and (self.path.parent / "metadata.yaml").exists()
        camera = self.camera.removesuffix("/compressed")
        return StorePlace(
            self.path.parent if is_part else self.path, camera, self.options.side_by_side
        )

    @property
    def layout(self) -> JointLayout:
        return topic_layout(self.bag)

    def has_topic(self, name: str) -> bool:
        return find_image_topic(self.topics, name) is not None

    def files(self) -> list[Path]:
        return [*self.bag.parts, *self.labels.files()]

    def frames(self, layout: JointLayout, only: Wanted | None = None) -> Iterator[Frame]:
        return self._read(layout, None, only)

    def surveyed_frames(self, survey: Survey) -> Iterator[Frame]:
        try:
            self.camera  # noqa: B018
        except ToolsegError:
            # With no camera to choose, the topics are still worth seeing.
            for _ in arrivals(self.bag, None, Assembly(str(self.path), None), survey):
                pass
        else:
            yield from self._read(self.layout, survey)

    def messages(self) -> Iterator[BagMessage]:
        """Yield camera images, labels and measured joints for replay: never a command topic."""
        topics = {
            *camera_topics(self.topics),
            *label_topics(self.topics),
            *joint_topics(self.topics),
        }
        for typed in filter(None, (self.options.image_topic, self.options.labels)):
            topics.add(find_image_topic(self.topics, typed) or "")
        return self.bag.messages(topics & self.topics.keys())

    def _own_labels(self) -> MaskFolder | TopicLabels:
        found = find_labels(self.path, self.bag, self.camera, self.options.labels, self.store_place)
        if isinstance(found, MaskFolder):
            return found
        frames = partial(labelled_frames, self.bag, found, self.camera)
        return TopicLabels(found, self.bag.counts[found], frames)

    def _read(
        self, layout: JointLayout, survey: Survey | None, only: Wanted | None = None
    ) -> Iterator[Frame]:
        aligner = Aligner(layout, self.options.video_delay or 0.0)
        labels, names = self.labels, StampNames()
        assembly = Assembly(str(self.path), self.options.side_by_side, labels)
        with tempfile.TemporaryFile() as spool:
            source = labels.topic
            topic = MaskTopic(self.bag, source.name, self.camera, spool) if source else None
            for message, msg in arrivals(self.bag, self.camera, assembly, survey):
                if message.topic != self.camera:
                    aligner.add_joints(message.topic, msg, message.arrival_ns)
                    continue
                stamp = stamp_ns(msg.header)
                name = names.name(stamp)
                if only and not only(name):
                    aligner.align(stamp, message.arrival_ns)  # It keeps the camera's clock.
                    assembly.pass_over()
                    continue
                rgb = assembly.attempt("image", name, partial(decode_image, msg))
                if rgb is not None:
                    joints, after_seam = aligner.align(stamp, message.arrival_ns)
                    frame = assembly.frame(
                        name, rgb, joints, after_seam, topic.read if topic else None
                    )
                    if survey:
                        survey.add_picture(self.camera, stamp, rgb)
                        survey.add_conditions(aligner)
                    yield frame
            assembly.finish()
            if topic and not only:
                topic.report_strays()
            labels.counted.only(names.given())
