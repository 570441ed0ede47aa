"""What `toolseg segment` writes: masks, an overlay and, with a calibration, arms and tips."""

import csv
import logging
import math
import os
import re
import struct
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TextIO

from toolseg_ros.arrays import Mask
from toolseg_ros.cache import digest_bytes
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference.concurrency import branch, read_ahead, write_behind
from toolseg_ros.inference.prediction import Prediction
from toolseg_ros.inference.segmenter import Segmenter
from toolseg_ros.instruments import Arms
from toolseg_ros.labels import SEGMENT, Origin, encode_mask, read_mark
from toolseg_ros.outputs import clear_partials, staged, staged_file
from toolseg_ros.progress import track
from toolseg_ros.recordings import Recording, VideoWriter
from toolseg_ros.stream import Frame

logger = logging.getLogger(__name__)

TIPS_VERSION = 1
_TIPS_HEADER = "frame,arm,x,y,projection,agreement,offset_mm,format_version\n"
# Where a spreadsheet would see a formula begin. Some split cells at semicolons or tabs.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@])")
_SEAL, _PNG_END = b"toSN", 12  # A private chunk, and the bytes of the IEND that follows it.


class MaskFiles:
    """The places of one run's outputs. They appear together when it has succeeded."""

    def __init__(self, out: Path, overlay: Path | None, overwrite: bool) -> None:
        """Refuse places that cannot be used, before any work is done."""
        self.masks, self.arms, self.tips = out / "masks", out / "arms", out / "tips.csv"
        self.overlay, self._overwrite = overlay, overwrite
        if overlay and overlay.suffix.lower() != ".mp4":
            raise ToolsegError(f"the overlay is an MP4 video: {overlay} must end in .mp4")
        for folder in (out, self.masks):
            if folder.exists() and not folder.is_dir():
                raise ToolsegError(f"{folder} is not a folder: choose another --out")
        clear_partials(out)
        if not overwrite and out.is_dir() and any(out.iterdir()):
            raise ToolsegError(
                f"{out} is not an empty folder: choose another --out, or pass --overwrite to "
                "replace what toolseg segment wrote there"
            )

    def write(self, segmenter: Segmenter, recording: Recording) -> int:
        """Write the files of each frame, and return how many frames there are."""
        calibration = segmenter.calibration
        if reason := segmenter.why_uncalibrated(recording.layout):
            raise ToolsegError(f"{recording.path} has {reason}")
        with self._drafts(recording, bool(calibration)) as drafts, ExitStack() as stack:
            frames = stack.enter_context(read_ahead(recording.frames(segmenter.layout)))
            queue = stack.enter_context(write_behind())
            whole, *copies = branch(frames, 1 + len(recording.eyes))
            segmenters = segmenter, segmenter.calibrated(None)  # A calibration is the left eye's.
            eyes = [
                stack.enter_context(closing(own.predict_all(_one_eye(recording, index, copy))))
                for index, (own, copy) in enumerate(zip(segmenters, copies, strict=False))
            ]
            steps = zip(whole, zip(*eyes, strict=True), strict=True)
            for step in track(steps, recording.name, recording.frame_count):
                queue(partial(drafts.add, *step))
        if not calibration:
            self._remove_earlier_arms()
        drafts.log_warnings()
        return drafts.count

    @contextmanager
    def _drafts(self, recording: Recording, with_arms: bool) -> Iterator["_Drafts"]:
        with ExitStack() as stack:

            def folder(path: Path) -> _Folder:
                return _Folder(path, stack.enter_context(staged(path, self._overwrite, _is_own)))

            # All are staged before any is opened, so that all are closed before any is moved.
            drafts = _Drafts(recording, folder(self.masks))
            overlay = stack.enter_context(staged_file(self.overlay, self._overwrite))
            if with_arms:
                _check_replaceable(self.tips)
                drafts.arms = folder(self.arms)
                tips = stack.enter_context(staged(self.tips, self._overwrite))
                drafts.tips = stack.enter_context(
                    tips.open("w", encoding="utf-8", errors="surrogateescape", newline="")
                )
                drafts.tips.write(_TIPS_HEADER)
            if overlay:
                drafts.video = stack.enter_context(VideoWriter(overlay, recording.rate))
            yield drafts

    def _remove_earlier_arms(self) -> None:
        """They would not belong to the new masks."""
        for path in filter(_is_own, [self.tips, *self.arms.glob("*.png")]):
            path.unlink()
        with suppress(OSError):
            self.arms.rmdir()


def _one_eye(recording: Recording, index: int, frames: Iterable[Frame]) -> Iterator[Frame]:
    return (recording.split(frame)[index] for frame in frames)


class _Folder:
    """The draft of a folder of images."""

    def __init__(self, final: Path, draft: Path) -> None:
        self._final, self._draft = final, draft
        draft.mkdir()

    def has(self, name: str) -> bool:
        return (self._draft / f"{name}.png").exists()

    def add(self, name: str, image: Mask) -> None:
        _check_replaceable(self._final / f"{name}.png")  # Now, and not when all is done.
        png = encode_mask(image, Origin.MODEL, SEGMENT)
        (self._draft / f"{name}.png").write_bytes(_sealed(png, name))


class _Drafts:
    """Writes each frame's prediction to the outputs that were asked for."""

    def __init__(self, recording: Recording, masks: _Folder) -> None:
        self._recording = recording
        self.masks = masks
        self.arms: _Folder | None = None
        self.tips: TextIO | None = None
        self.video: VideoWriter | None = None
        self.count = 0
        self._repeats: Counter[str] = Counter()
        self._warnings: Counter[str] = Counter()

    def add(self, frame: Frame, eyes: Sequence[tuple[Frame, Prediction]]) -> None:
        """Write images of the whole frame, given the prediction for each of its eyes."""
        name, join = frame.name, partial(self._recording.join, width=frame.rgb.shape[1])
        while self.masks.has(name):
            self._repeats[frame.name] += 1
            name = f"{frame.name}_{self._repeats[frame.name]}"
        self.masks.add(name, join([prediction.mask for _, prediction in eyes]))
        if self.arms:
            self.arms.add(name, join([prediction.draw_arms() for _, prediction in eyes]))
        if self.tips and (arms := eyes[0][1].arms):
            csv.writer(self.tips, lineterminator="\n").writerows(_tip_rows(name, arms))
            self._warnings.update(arms.warnings)
        if self.video:
            self.video.write(join([prediction.overlay(eye.rgb) for eye, prediction in eyes]))
        self.count += 1

    def log_warnings(self) -> None:
        recording = self._recording.name
        for warning, count in self._warnings.items():
            logger.warning(f"{recording}: in {count} of the frames, {warning}")
        if self._repeats:
            logger.warning(
                f"{recording}: {self._repeats.total()} of the frames share a name with an earlier "
                "one; their masks are NAME_1.png, NAME_2.png and so on"
            )


def _tip_rows(frame: str, arms: Arms) -> Iterator[list[object]]:
    """Make a row for each arm. What is unknown is left empty."""
    tips, as_text = arms.tips, _FORMULA.sub(r"\1'", frame)
    for name, arm in arms.each.items():
        numbers = (*tips.get(name, (math.nan, math.nan)), arm.agreement, arm.offset_mm)
        x, y, *fit = ("" if math.isnan(number) else f"{number:.1f}" for number in numbers)
        yield [as_text, name, x, y, arm.standing, *fit, TIPS_VERSION]


def _sealed(png: bytes, name: str) -> bytes:
    """Add a digest of a PNG and its name, which an edited file or a renamed copy does not match."""
    digest = digest_bytes(os.fsencode(name) + png).encode()
    chunk = struct.pack(">I4s16sI", len(digest), _SEAL, digest, zlib.crc32(_SEAL + digest))
    return png[:-_PNG_END] + chunk + png[-_PNG_END:]


def _is_own(path: Path) -> bool:
    """Tell whether a file is as `toolseg segment` wrote it."""
    if path.is_symlink() or not path.is_file():
        return False
    if path.suffix != ".png":
        with path.open("rb") as file:
            return path.name == "tips.csv" and file.read(len(_TIPS_HEADER)) == _TIPS_HEADER.encode()
    data = path.read_bytes()
    if (start := data.rfind(_SEAL, -3 * _PNG_END)) >= 0:
        return data == _sealed(data[: start - 4] + data[-_PNG_END:], path.stem)
    return (mark := read_mark(data)) is not None and mark.method == SEGMENT  # from toolseg 0.3.0


def _check_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not _is_own(path):
        raise ToolsegError(
            f"{path} is not as toolseg segment wrote it, so it is not replaced: move it away, or "
            "choose another --out"
        )
