"""One video file, decoded by PyAV into the pictures that a player shows."""

import logging
import math
from collections.abc import Callable, Generator, Iterator, Set
from contextlib import closing, suppress
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideDataType
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles, Mask, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings.video.container import Span, ends_early, find_spans
from toolseg_ros.stream import SECOND, check_size

Flags: TypeAlias = NDArray[np.bool_]
Integers: TypeAlias = NDArray[np.int64]

DEFAULT_RATE = 30.0
_REORDERING = 32  # Packets. No codec stores a frame this far from where it is shown.
_NO_FRAME_LENGTHS = ("mpeg", "mpegts", "mjpeg", "jpeg_pipe", "gif", "asf")
"""Formats in which nothing tells whether the last frame before a cut is whole."""
_GUESSED_TIMES = ("mpeg", "mxf")
"""Formats in which the time of a reordered frame comes from the packets after it."""

logger = logging.getLogger(__name__)


class Display(NamedTuple):
    """How a player stretches, turns and mirrors the stored picture."""

    pixel_aspect: float = 1.0
    matrix: tuple[float, ...] = (1, 0, 0, 1)
    """A stored (x, y) is shown at (a x + c y, b x + d y)."""

    def apply(self, image: Rgb | Mask) -> Rgb | Mask:
        """Return the image as it is shown."""
        height, width = image.shape[:2]
        size = round(width * self.pixel_aspect), height
        is_mask = image.ndim == 2
        if size[0] != width:
            check_size(*size)
            method = cv2.INTER_NEAREST_EXACT if is_mask else cv2.INTER_LINEAR
            image = np.asarray(cv2.resize(image, size, interpolation=method))
        a, b, c, d = self.matrix
        if a and b:  # No right angle: players keep the size, and lose the corners.
            turn, centre = np.array([[a, c], [b, d]]) / math.hypot(a, b), (np.array(size) - 1) / 2
            method = cv2.INTER_NEAREST if is_mask else cv2.INTER_LINEAR
            return np.asarray(
                cv2.warpAffine(image, np.c_[turn, centre - turn @ centre], size, flags=method)
            )
        if b:
            image, a, d = np.asarray(cv2.transpose(image)), c, b
        if a < 0 or d < 0:
            image = np.asarray(cv2.flip(image, -1 if a < 0 and d < 0 else int(a < 0)))
        return np.ascontiguousarray(image)


class VideoFile:
    """Numbers frames by their place on the timeline, so that a damaged one shifts no other."""

    def __init__(self, path: Path) -> None:
        self.path = path
        first, *joined = find_spans(path)
        self._clips = [_Clip(first)]
        for span in joined:
            try:
                self._clips.append(_Clip(span))
            except ToolsegError as fault:
                logger.warning(f"leaving out the part joined on at byte {span.start:,}: {fault}")
        self.rate = self._clips[0].rate
        self.stamps_ns: Integers = np.concatenate([clip.stamps_ns for clip in self._clips])
        """When each frame is shown. The count starts again where files were joined."""
        steps = np.diff(self.stamps_ns, prepend=0)
        self.shown_ns: Integers = np.where(steps < 0, round(SECOND / self.rate), steps).cumsum()
        """The same, counting on through any join."""
        self.is_cut_off = False
        if any(clip.is_cut_off for clip in self._clips):
            self._report_cut()

    def __len__(self) -> int:
        return len(self.stamps_ns)

    @property
    def display(self) -> Display:
        """How the stored pictures become the ones that are shown."""
        return self._clips[0].display

    @property
    def pixels(self) -> int:
        """How many a stored picture has."""
        return math.prod(self._clips[0].size)

    def depths(self) -> Integers:
        """Tell for each frame about how many others must be decoded to reach it."""
        return np.concatenate([clip.depths() for clip in self._clips])

    def pictures(
        self, wanted: Set[int], on_damage: Callable[[Exception], None]
    ) -> Iterator[tuple[int, Rgb | None]]:
        """Yield each wanted frame that decodes, with its number, and None for each other."""
        following = first = 0
        for clip in self._clips:
            own = {number - first for number in wanted if first <= number < first + len(clip)}
            for place, rgb in clip.pictures(own, on_damage):
                number = first + place
                yield from ((n, None) for n in range(following, number) if n not in wanted)
                yield number, rgb
                following = number + 1
            first += len(clip)
            if clip.is_cut_off and not self.is_cut_off:
                self._report_cut()
        yield from ((n, None) for n in range(following, len(self)) if n not in wanted)

    def _report_cut(self) -> None:
        self.is_cut_off = True
        logger.warning(f"{self.path} is cut off: using the frames before the cut")


class _Clip:
    """The frames in one span of a file, found in a pass that decodes none."""

    def __init__(self, span: Span) -> None:
        self._span = span
        container, stream = span.open()
        with container:
            codec, name = stream.codec_context, container.format.name
            check_size(codec.width, codec.height)
            self.size, self._aspect = (codec.width, codec.height), stream.sample_aspect_ratio
            self.rate = float(stream.average_rate or stream.guessed_rate or DEFAULT_RATE)
            reorders, is_h26x = bool(codec.has_b_frames), codec.name in ("h264", "hevc")
            rows, end = [], 0
            for p in _packets(container):
                end = max(end, (p.pos or 0) + p.size)
                if p.stream_index == stream.index:
                    rows.append((p.pts, p.is_keyframe, p.is_discard, p.is_corrupt))
            ticks, *flags = np.array(rows, float).reshape(-1, 4).T
            seconds = ticks * float(stream.time_base or 0)
        self._keys, hidden, torn = (flag > 0 for flag in flags)
        self.is_cut_off = (
            bool(torn[-1:].any())
            or ends_early(span, name, span.size - end)
            or (reorders and name in ("mpeg", "mpegts") and _ends_in_a_gap(seconds, self.rate))
        )
        hidden[-1:] |= torn[-1:] | (self.is_cut_off and name in _NO_FRAME_LENGTHS)
        if self.is_cut_off and reorders and name in _GUESSED_TIMES and len(seconds):
            hidden[np.argmax(np.where(hidden, -math.inf, seconds))] = True
        # AVI and raw streams store no presentation times: there, frames can only be counted.
        if is_untimed := np.isnan(seconds).any() or name == "avi":
            seconds = np.arange(len(seconds)) / self.rate
        # A raw stream that was copied into a container has times in the order of storage.
        self._counted = is_untimed or (is_h26x and reorders and (np.diff(seconds) > 0).all())
        self._joins = _find_joins(seconds, self._keys)
        self._numbers, self.stamps_ns = self._number(seconds, hidden, reorders)
        """The number of each packet's frame, or -1 if it is not shown, and each frame's time."""

    def __len__(self) -> int:
        return len(self.stamps_ns)

    @cached_property
    def display(self) -> Display:
        """The file's instructions to a player, which come with its first frame."""
        aspect = float(self._aspect or 1)
        with closing(self._decode(np.ones(len(self._keys), bool), lambda _: None)) as frames:
            for frame, _ in islice(frames, 1):
                if data := frame.side_data.get(SideDataType.DISPLAYMATRIX):
                    matrix = np.frombuffer(bytes(data), np.int32)[[0, 1, 3, 4]] / (1 << 16)
                    return Display(aspect, tuple(matrix.tolist()))
        return Display(aspect)

    def pictures(
        self, wanted: Set[int], on_damage: Callable[[Exception], None]
    ) -> Iterator[tuple[int, Rgb]]:
        """Yield each wanted frame that decodes, with its number."""
        number, last = -1, max(wanted, default=-1)
        for frame, aspect in self._decode(self._needed(wanted), on_damage) if wanted else ():
            if self._counted or frame.pts is None:
                number += 1
            elif self._numbers[frame.pts] > number:
                number = int(self._numbers[frame.pts])
            else:
                continue
            if number in wanted:
                check_size(frame.width, frame.height)
                display = self.display
                if (frame.width, frame.height) != self.size:  # The header is another part's.
                    display = display._replace(pixel_aspect=aspect)
                yield number, display.apply(np.asarray(frame.to_ndarray(format="rgb24"), np.uint8))
            if number >= last:
                return

    def depths(self) -> Integers:
        """Count each frame from the key frame before it. Without seeking, all cost the same."""
        numbers = np.arange(len(self))
        keys = (
            numbers
            if self._counted
            else np.where(np.isin(numbers, self._numbers[self._keys]), numbers, 0)
        )
        return numbers - np.maximum.accumulate(keys)

    def _number(self, seconds: Doubles, hidden: Flags, reorders: bool) -> tuple[Integers, Integers]:
        numbers, stamps = np.full(len(seconds), -1), np.zeros(0)
        for start, stop in pairwise([0, *sorted(self._joins), len(seconds)]):
            order = start + np.argsort(seconds[start:stop], kind="stable")
            if not len(order := order[~hidden[order]]):
                continue
            times = seconds[order] - seconds[order[0]]
            steps = np.ones(len(order), int)
            if self.is_cut_off and reorders and stop == len(seconds):
                # The last frames that were stored are shown after some that were lost.
                steps[-3:] = np.rint(np.diff(times, prepend=0)[-3:] * self.rate).clip(
                    1, _REORDERING
                )
            places = steps.cumsum() - 1
            numbers[order] = len(stamps) + places
            stamps = np.append(stamps, np.interp(np.arange(places[-1] + 1), places, times))
        return numbers, np.rint(stamps * SECOND).astype(np.int64)

    def _needed(self, wanted: Set[int]) -> Flags:
        """Mark the packets from a key frame to each wanted one."""
        if self._counted or len(wanted) == len(self):
            return np.ones(len(self._keys), bool)
        starts, needed = np.flatnonzero(self._keys), np.zeros(len(self._keys), bool)
        for packet in np.flatnonzero(np.isin(self._numbers, list(wanted))):
            # A frame stored after a key frame, but shown before it, also needs the group before.
            usable = starts[(starts <= packet) & (self._numbers[starts] <= self._numbers[packet])]
            needed[usable.max(initial=0) : packet + 1] = True
        return needed

    def _decode(
        self, needed: Flags, on_damage: Callable[[Exception], None]
    ) -> Generator[tuple[av.VideoFrame, float], None, None]:
        """Yield frames, whose `pts` is the place of their packet, with their pixels' aspect."""
        container, stream = self._span.open()
        codec, final = stream.codec_context, len(needed) - 1
        with container:
            packets = (p for p in _packets(container) if p.stream_index == stream.index)
            for place, packet in zip(range(len(needed)), packets, strict=False):
                if not needed[place]:
                    continue
                packet.pts, packet.dts = place, None
                is_last = place == final or not needed[place + 1] or place + 1 in self._joins
                # None asks for the frames that are held back.
                for each in [packet, None] if is_last else [packet]:
                    try:
                        frames = codec.decode(each)
                    except av.FFmpegError as fault:
                        if place == final:
                            self.is_cut_off = True
                        else:
                            on_damage(ToolsegError(fault.strerror))
                        continue
                    for frame in frames:
                        if frame.pts == final and frame.is_corrupt and not self.is_cut_off:
                            self.is_cut_off = True
                            return  # Lost frames may belong before those that are held back.
                        yield frame, float(codec.sample_aspect_ratio or 1)
                if is_last:
                    codec.flush_buffers()


def _packets(container: InputContainer) -> Iterator["av.Packet[Any]"]:
    with suppress(av.FFmpegError):
        yield from (packet for packet in container.demux() if packet.size)


def _ends_in_a_gap(seconds: Doubles, rate: float) -> bool:
    """Tell whether a steady video lacks frames among its last, which were to be stored later."""
    is_gap = np.diff(np.sort(seconds[-_REORDERING:]))[-_REORDERING // 2 :] * rate > 1.5
    return bool(is_gap[-2:].any() and not is_gap[:-2].any())


def _find_joins(seconds: Doubles, keys: Flags) -> set[int]:
    """Find the packets at which time goes back by more than a codec's reordering explains."""
    joins, start, latest = set(), 0, -math.inf
    times = seconds.tolist()
    for place, time in enumerate(times):
        is_far_back = place - start >= _REORDERING and time < times[place - _REORDERING]
        if is_far_back or (keys[place] and time < latest):
            joins.add(start := place)
            latest = time
        latest = max(latest, time)
    return joins
