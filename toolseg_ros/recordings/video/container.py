"""A video file's bytes: opening them, and the cuts and joins that FFmpeg passes over in silence."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from toolseg_ros.errors import ToolsegError

# FFmpeg would also draw text as a video, and follow a playlist or a pattern to other files.
_NO_VIDEOS = {"tty", "bin", "xbin", "adf", "idf", "concat", "hls", "dash", "imf", "sdp", "image2"}
_OPTIONS: dict[str, Any] = {
    "container_options": {"format_whitelist": ",".join(av.formats_available - _NO_VIDEOS)}
}
if hasattr(InputContainer, "metadata_errors"):  # Older PyAV refuses a title that is not UTF-8.
    _OPTIONS["metadata_errors"] = "replace"

_MXF_PARTITION = bytes.fromhex("060e2b34020501010d01020101")  # Then 2 for header, 4 for footer.
_BEGINNINGS = {
    _MXF_PARTITION: re.escape(_MXF_PARTITION + b"\2"),
    b"ftyp": rb"\0\0\0.ftyp",
    b"\x1a\x45\xdf\xa3": rb"\x1a\x45\xdf\xa3.{1,40}(matroska|webm)",
    b"AVI LIST": rb"RIFF....AVI LIST",
    b"FLV\x01": rb"FLV\x01.\0\0\0\x09",
    b"\x30\x26\xb2\x75": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    b"OggS\0\x02": rb"OggS\0\x02.{22}(\x80theora|OVP80)",
    b"DKIF": rb"DKIF\0\0\x20\0",
    b"nut/multi": rb"nut/multimedia container",
    b"YUV4MPEG2": rb"YUV4MPEG2 W",
}
"""How the files begin that have one header: a word that is quick to find, and the proof.
MPEG's streams repeat their headers, and FFmpeg reads through a join of those."""

_HEAD = 256  # Bytes in which a file says what it is.
_TAIL = 1 << 16
_BLOCK = 1 << 22
_MATROSKA_OVERHEAD = 16  # Bytes of a Matroska block that are not its packet's.
_ENDINGS = {"gif": b"\0;", "mjpeg": b"\xff\xd9", "jpeg_pipe": b"\xff\xd9"}
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")

_big = partial(int.from_bytes, byteorder="big")
_little = partial(int.from_bytes, byteorder="little")


class Span(NamedTuple):
    """The bytes of one video: a whole file, or one of several that were joined end to end."""

    path: Path
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def read(self, offset: int, length: int) -> bytes:
        """Read from `offset`, which counts from the end if it is negative."""
        place = self.start + offset if offset >= 0 else max(self.end + offset, self.start)
        with self.path.open("rb") as file:
            file.seek(place)
            return file.read(max(min(length, self.end - place), 0))

    def open(self) -> tuple[InputContainer, VideoStream]:
        """Open the container, which the caller closes, and find its video."""
        # Naming the protocol keeps FFmpeg from taking `12:30.mp4` for a network address.
        url = f"file:{self.path}"
        boxes = list(_boxes(self)) if self.read(4, 4) == b"ftyp" else []
        # FFmpeg gives up a whole MP4 over the torn index of its last fragment.
        size = boxes[-2][1] if boxes and boxes[-1][0] == b"moof" else self.size
        if size < self.path.stat().st_size:
            url = f"subfile,,start,{self.start},end,{self.start + size},,:{url}"
        try:
            container = av.open(url, "r", **_OPTIONS)
        except av.FFmpegError as fault:
            cause = fault.strerror
            if boxes and b"moov" not in dict(boxes):
                cause = "it is cut off, and has lost the index that its recorder writes last"
            raise ToolsegError(f"{self.path} is not a readable video ({cause})") from fault
        for stream in container.streams.video:
            if not stream.disposition & Disposition.attached_pic and stream.codec_context:
                return container, stream
        container.close()
        raise ToolsegError(f"{self.path} holds no video stream that can be decoded")


def holds_video(path: Path) -> bool:
    """Ask FFmpeg whether a file is a video."""
    with suppress(ToolsegError, OSError):
        container, stream = Span(path, 0, path.stat().st_size).open()
        with container:
            return bool(stream.codec_context.width)
    return False


def find_spans(path: Path) -> list[Span]:
    """Divide a file wherever it begins again."""
    whole, starts = Span(path, 0, path.stat().st_size), {0}
    head = whole.read(0, _HEAD)
    for word, proof in _BEGINNINGS.items():
        if re.match(proof, head, re.DOTALL):
            candidates = (place - head.index(word) for place in _occurrences(whole, word))
            starts |= {c for c in candidates if re.match(proof, whole.read(c, _HEAD), re.DOTALL)}
    return [Span(path, start, end) for start, end in pairwise([*sorted(starts), whole.end])]


def ends_early(span: Span, format_name: str, unread: int) -> bool:
    """Tell whether a video stops short of the end that its format calls for.

    `unread` bytes follow its last whole packet. Where the format cannot tell, the last frame does.
    """
    if format_name == "yuv4mpegpipe":
        return unread > 0
    declared = _declared_size(span, format_name, unread)
    return not _has_its_ending(span, format_name) if declared is None else declared > span.size


def _declared_size(span: Span, format_name: str, unread: int) -> float | None:
    head = span.read(0, 1 << 12)
    match format_name.partition(",")[0]:
        case "mov":  # A fragment's index comes before its frames.
            *_, (kind, end) = (b"", 0), *_boxes(span)
            return math.inf if kind == b"moof" else end
        case "matroska":  # A stream declares none, nor does a recorder that was killed.
            return _matroska_size(head) or (math.inf if unread > _MATROSKA_OVERHEAD else 0)
        case "avi":  # It is 0 until the recorder ends, and stays all ones in a pipe.
            return 0 if head[4:8] == b"\xff" * 4 else _little(head[4:8]) or math.inf
        case "asf":
            return _little(head.partition(_ASF_PROPERTIES)[2][24:32])
    return None


def _has_its_ending(span: Span, format_name: str) -> bool:
    tail = span.read(-_TAIL, _TAIL)
    match format_name:
        case "mpegts":
            return any(span.size % length == 0 for length in (188, 192, 204))
        case "mpeg":  # Each packet gives its length.
            packets = list(re.finditer(rb"\0\0\x01[\xbd-\xef](..)", tail, re.DOTALL))
            return all(last.end() + _big(last[1]) <= len(tail) for last in packets[-1:])
        case "flv":  # Each tag gives its length twice, before and after it.
            return _big(span.read(-3 - _big(tail[-4:]), 3)) + 11 == _big(tail[-4:])
        case "ogg":  # The last page is marked, and lists the lengths of what it holds.
            page = tail[tail.rfind(b"OggS") :].ljust(27, b"\0")
            return bool(page[5] & 4) and len(page) >= 27 + page[26] + sum(page[27:][: page[26]])
        case "nut":  # The index, whose length is the last field before the checksum.
            return span.read(-_big(tail[-12:-4]), 2) == b"NX"
        case "mxf":
            return _MXF_PARTITION + b"\4" in span.read(-_BLOCK, _BLOCK)
    return _ENDINGS.get(format_name, b"") in tail[-16:]


def _occurrences(span: Span, word: bytes) -> Iterator[int]:
    for offset in range(0, span.size, _BLOCK):
        block, place = span.read(offset, _BLOCK + len(word)), -1
        while (place := block.find(word, place + 1)) >= 0:
            yield offset + place


def _boxes(span: Span) -> Iterator[tuple[bytes, int]]:
    """Yield the type and the declared end of each of an MP4's outermost boxes."""
    end = 0
    while re.fullmatch(rb"....[a-z]{4}", (box := span.read(end, 16))[:8], re.DOTALL):
        size = _big(box[8:] if _big(box[:4]) == 1 else box[:4])
        end = end + size if size >= 8 else span.size  # 0 means the rest of the file.
        yield box[4:8], end


def _matroska_size(head: bytes) -> int | None:
    place = head.find(b"\x18\x53\x80\x67") + 4  # The segment, whose length follows.
    digits = 9 - head[place].bit_length()
    unknown = (1 << 7 * digits) - 1
    length = _big(head[place : place + digits]) & unknown
    return None if length == unknown else place + digits + length
