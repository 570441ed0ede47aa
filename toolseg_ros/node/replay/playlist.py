"""What replay plays of a recording: its cameras, their labels and the measured joints. No more."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import merge
from itertools import tee
from operator import attrgetter
from pathlib import Path
from typing import TypeAlias

import numpy as np

from toolseg_ros.errors import ToolsegError
from toolseg_ros.node.replay.score import with_ignored
from toolseg_ros.node.segmenter.settings import Stereo
from toolseg_ros.recordings import BagRecording, ReadOptions, Recording, deserialise, open_recording
from toolseg_ros.simulation.dvrk import Serialised, StockDvrk, Topic
from toolseg_ros.simulation.messages import image_message, serialise
from toolseg_ros.stream import IMAGE, SECOND, Frame, joint_topics, right_eye, stamp_ns

_Messages: TypeAlias = Iterator[tuple[Serialised, Frame | None]]

LABEL_TOPICS = ("/replay/ground_truth", "/replay/right/ground_truth")
"""Each eye's labels go out here as mono8, whatever their form in the recording."""

_LEAD_IN = 5 * SECOND // 4  # Of joints before the first image: more than the longest video delay.
_LEAD_OUT = SECOND // 10

logger = logging.getLogger(__name__)


class Playlist:
    """A bag's own messages, or another recording's frames as a dVRK would have sent them."""

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        stereo: Stereo = "auto",
        image_right: str | None = None,
    ) -> None:
        # The node parts pictures itself, but a session that knows of two eyes gives its left.
        own = open_recording(path, options).options.side_by_side if stereo == "auto" else None
        halves = "both" if stereo == "side_by_side" else own or "none"
        options = replace(options, side_by_side=halves)
        self.recordings = [left := open_recording(path, options)]
        """One for each camera."""
        if image_right or stereo == "topics":
            self.recordings.append(_right_eye(left, image_right))
        self._dvrk = StockDvrk(left.layout, "replay")
        if isinstance(left, BagRecording):
            types, cameras = left.topics, [str(each.camera) for each in self.recordings]
        else:
            types, cameras = self._dvrk.types, [self._dvrk.left, self._dvrk.right]
        self.cameras = cameras[: len(self.recordings)]
        self.labels = LABEL_TOPICS[: max(len(self.recordings), len(left.eyes))]
        self.topics = {name: Topic(types[name]) for name in (*self.cameras, *joint_topics(types))}
        self.topics |= dict.fromkeys(self.labels, Topic(IMAGE))

    def messages(self) -> Iterator[Serialised]:
        """Yield what is to be published, in order of arrival."""
        streams = map(self._messages_of, range(len(self.recordings)))
        return _around_images(merge(*streams, key=attrgetter("arrival_ns")), self.cameras)

    def _messages_of(self, eye: int) -> Iterator[Serialised]:
        """Yield a camera's images, each followed by its labels. The joints go with the left eye."""
        recording = self.recordings[eye]
        joints = set() if eye else self.topics.keys() - {*self.cameras, *self.labels}
        if isinstance(recording, BagRecording):
            messages = _recorded(recording, joints)
        else:
            messages = self._enacted(recording, self.cameras[eye], joints)
        for message, frame in messages:
            yield message
            views = recording.split(frame) if frame else ()
            for topic, view in zip(self.labels[eye:], views, strict=False):
                # With no stamp, a label would be paired with any frame's mask.
                if view.label is not None and view.stamp_ns:
                    label = image_message(view.stamp_ns, with_ignored(view.label, view.ignore))
                    yield Serialised(topic, message.arrival_ns, serialise(label))

    def _enacted(self, recording: Recording, camera: str, joints: set[str]) -> _Messages:
        frames, again = tee(recording.frames(self._dvrk.layout))
        left_first = (
            replace(frame, rgb=np.hstack([view.rgb for view in recording.split(frame)]))
            for frame in again
        )
        delay = recording.options.video_delay or 0.0
        for message in self._dvrk.messages(left_first, joints.__contains__, delay):
            if message.topic in joints:
                yield message, None
            else:
                yield message._replace(topic=camera), next(frames)


def _recorded(bag: BagRecording, joints: set[str]) -> _Messages:
    """Yield a bag's messages as they are, so that the node meets what it would have met live."""
    frames = bag.frames(bag.layout) if bag.label_count else iter(())
    waiting, faults = next(frames, None), 0
    for message in bag.messages():
        if message.topic != bag.camera and message.topic not in joints:
            continue
        try:
            stamp = stamp_ns(deserialise(message).header)
        except ToolsegError as fault:
            if (faults := faults + 1) == 1:
                logger.warning(f"skipping what cannot be read: {fault}")
            continue
        is_next = waiting and message.topic == bag.camera and stamp == waiting.stamp_ns
        frame = waiting if is_next else None
        yield Serialised(message.topic, message.arrival_ns, bytes(message.data)), frame
        if frame:
            waiting = next(frames, None)


def _right_eye(left: Recording, name: str | None) -> Recording:
    if name := name or right_eye(left.camera or ""):
        right = open_recording(left.path, replace(left.options, image_topic=name, labels=None))
        if right.camera != left.camera:
            return right
    raise ToolsegError(
        f"{left.path} has no camera for the right eye: name one with image_right, "
        "or set stereo to side_by_side if each picture holds both eyes"
    )


def _around_images(messages: Iterable[Serialised], cameras: list[str]) -> Iterator[Serialised]:
    """Leave out the joints that were recorded long before the first image, or after the last."""
    held: deque[Serialised] = deque()
    last = None
    for message in messages:
        held.append(message)
        while last is None and message.arrival_ns - held[0].arrival_ns > _LEAD_IN:
            held.popleft()
        if message.topic in cameras:
            last = message.arrival_ns
            yield from held
            held.clear()
    yield from (each for each in held if last is not None and each.arrival_ns - last <= _LEAD_OUT)
