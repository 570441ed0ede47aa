"""Reading a recording's frames in any order, without a pass over a long bag for each."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings.bag.messages import StampNames, deserialise
from toolseg_ros.recordings.bag.recording import BagRecording
from toolseg_ros.recordings.recording import Recording
from toolseg_ros.stream import Frame, JointLayout, decode_image, stamp_ns


class FrameIndex:
    """Finds frames by their place among those that the recording reads. They have no joints."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._names: list[str] = []
        self._arrivals: list[tuple[int, int]] = []
        """When each frame of a bag arrived, and how many others had arrived at that very time."""

    def build(self) -> Iterator[str]:
        """Yield the frames' names. Each frame can be read, by any thread, once it is yielded."""
        recording = self._recording
        names = self._scan(recording) if isinstance(recording, BagRecording) else recording.names
        for name in names:
            self._names.append(name)
            yield name

    def read(self, places: range) -> Iterator[Frame]:
        """Yield the frames at these neighbouring places, but for any that is damaged."""
        recording = self._recording
        # Masks on a topic may arrive at any time, so only a pass from the start can pair them.
        if isinstance(recording, BagRecording) and not recording.labels.topic:
            return self._seek(recording, places)
        wanted = {self._names[place] for place in places}
        return islice(recording.frames(JointLayout(()), wanted.__contains__), len(wanted))

    def _scan(self, recording: BagRecording) -> Iterator[str]:
        names, arrivals, numbers = StampNames(), Counter[int](), recording.numbers
        number = 0
        for message in recording.bag.messages([recording.camera]):
            arrival = message.arrival_ns, arrivals[message.arrival_ns]
            arrivals[message.arrival_ns] += 1
            with suppress(ToolsegError):
                name = names.name(stamp_ns(deserialise(message).header))
                if number in numbers:
                    self._arrivals.append(arrival)
                    yield name
                number += 1
            if number > numbers[-1]:
                return

    def _seek(self, recording: BagRecording, places: range) -> Iterator[Frame]:
        wanted = {self._arrivals[place]: self._names[place] for place in places}
        arrivals = Counter[int]()
        for message in recording.bag.messages([recording.camera], min(wanted)[0]):
            name = wanted.pop((message.arrival_ns, arrivals[message.arrival_ns]), None)
            arrivals[message.arrival_ns] += 1
            if name is not None:
                with suppress(ToolsegError):
                    rgb = decode_image(deserialise(message))
                    frame = Frame(name, rgb, np.zeros(0, np.float32), starts_window=True)
                    yield frame.half(recording.half) if recording.half else frame
            if not wanted:
                return
