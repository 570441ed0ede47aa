"""One video file, decoded by PyAV."""

import logging
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from itertools import chain, groupby, repeat
from operator import itemgetter
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from toolseg_ros.arrays import Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream import check_size

logger = logging.getLogger(__name__)


class VideoFile:
    """Numbers frames by their place on the timeline, so that a damaged one shifts no other."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as container:
            if not container.streams.video:
                raise ToolsegError(f"{path} holds no video stream")
            stream = container.streams.video[0]
            check_size(stream.width, stream.height)
            self.rate = float(stream.average_rate or stream.guessed_rate or 0) or None
            packets = [(p.pts, p.is_discard, p.is_keyframe) for p in _packets(container)]
            if len(packets) < stream.frames:
                logger.warning(f"{path} is cut off: using {len(packets)} of {stream.frames} frames")
            ticks = [tick for tick, hidden, _ in packets if not hidden]
            # AVI and raw streams store no presentation times: there, frames can only be counted.
            timed = None not in ticks and container.format.name != "avi"
            self._ticks = sorted(cast(list[int], ticks)) if timed else None
            self._packets = np.array([(tick or 0, key) for tick, _, key in packets], np.int64)
            seconds = (
                np.array(self._ticks) * float(stream.time_base or 0)
                if timed
                else np.arange(len(ticks)) / (self.rate or 30)
            )
        self.times_ns: NDArray[np.int64] = np.rint((seconds - seconds[:1]) * 1e9).astype(np.int64)
        """When each frame is shown, counted from the first."""

    def __len__(self) -> int:
        return len(self.times_ns)

    def pictures(
        self, on_damage: Callable[[Exception], None], wanted: Set[int] | None = None
    ) -> Iterator[tuple[int, Rgb | None]]:
        """Yield each frame that decodes, with its number, and None for each that is not wanted."""
        following = 0
        needed: Iterable[bool] = repeat(True)
        if wanted is not None and self._ticks is not None:
            needed = _needed(self._packets, [self._ticks[number] for number in wanted])
        with self._open() as container:
            for frame in _decode(container, needed, on_damage):
                number = following
                if self._ticks is not None and frame.pts is not None:
                    number = max(number, bisect_left(self._ticks, frame.pts))
                if wanted is not None:
                    yield from ((n, None) for n in range(following, number) if n not in wanted)
                following = number + 1
                if wanted is not None and number not in wanted:
                    yield number, None
                elif number < len(self):
                    yield number, cast(Rgb, np.ascontiguousarray(frame.to_ndarray(format="rgb24")))
        if wanted is not None:
            yield from ((n, None) for n in range(following, len(self)) if n not in wanted)

    def _open(self) -> InputContainer:
        try:
            # The prefix keeps FFmpeg from taking `12:30.mp4` for a network address.
            return av.open(f"file:{self.path}")
        except av.FFmpegError as fault:
            raise ToolsegError(f"{self.path} is not a readable video ({fault.strerror})") from fault


def _packets(container: InputContainer) -> Iterator["av.Packet[av.VideoStream]"]:
    with suppress(av.FFmpegError):
        yield from (packet for packet in container.demux(container.streams.video[0]) if packet.size)


def _needed(packets: NDArray[np.int64], wanted_ticks: list[int]) -> NDArray[np.bool_]:
    """Mark the packets, given as rows of tick and key, from a key frame to each wanted one."""
    ticks, keys = packets.reshape(-1, 2).T
    starts = np.flatnonzero(keys)
    needed = np.zeros(len(ticks), bool)
    for packet in np.flatnonzero(np.isin(ticks, wanted_ticks)):
        # A frame stored after a key frame, but shown before it, also needs the group before.
        usable = starts[(starts <= packet) & (ticks[starts] <= ticks[packet])]
        needed[usable.max(initial=0) : packet + 1] = True
    return needed


def _decode(
    container: InputContainer, needed: Iterable[bool], on_damage: Callable[[Exception], None]
) -> Iterator[av.VideoFrame]:
    stream = container.streams.video[0]
    for is_needed, run in groupby(zip(_packets(container), needed, strict=False), itemgetter(1)):
        if is_needed:
            for packet, _ in chain(run, [(None, True)]):  # None asks for the frames held back.
                try:
                    yield from stream.decode(packet)
                except av.FFmpegError as fault:
                    on_damage(ToolsegError(fault.strerror))
            stream.codec_context.flush_buffers()
