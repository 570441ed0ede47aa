"""What `toolseg segment` writes: masks and, if asked for, instruments, arms and an overlay."""

import csv
import logging
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference.concurrency import branch, read_ahead, write_behind
from toolseg_ros.inference.keypoints import Keypoints
from toolseg_ros.inference.prediction import Prediction
from toolseg_ros.inference.seals import (
    is_own_image,
    is_own_table,
    is_plain_file,
    seal_table,
    sealed,
)
from toolseg_ros.inference.segmenter import Segmenter
from toolseg_ros.instruments import Arms, Instrument
from toolseg_ros.labels import SEGMENT, Origin, encode_mask
from toolseg_ros.outputs import clear_partials, staged, staged_file
from toolseg_ros.progress import track
from toolseg_ros.recordings import Recording, VideoWriter
from toolseg_ros.stream import Frame

logger = logging.getLogger(__name__)

TIPS_VERSION = INSTRUMENTS_VERSION = 1

_MASKS, _PARTS, _IDS, _ARMS = "masks", "parts", "instruments", "arms"
_KEYPOINTS, _TIPS = "instruments.csv", "tips.csv"
_IMAGES: dict[str, Callable[[Prediction], Any]] = {
    _MASKS: lambda prediction: prediction.mask,
    _PARTS: lambda prediction: prediction.parts,
    _IDS: lambda prediction: prediction.instruments_image,
    _ARMS: lambda prediction: prediction.arms_image,
}
_HEADERS = {
    _KEYPOINTS: f"frame,{','.join(Keypoints._fields)},format_version\n",
    _TIPS: "frame,arm,x,y,projection,agreement,offset_mm,format_version\n",
}
# Where a spreadsheet would see a formula begin. Some split cells at semicolons or tabs.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@])")


class MaskFiles:
    """The places of one run's outputs. They appear together when it has succeeded."""

    def __init__(
        self, out: Path, overlay: Path | None, overwrite: bool, instruments: bool, arms: bool
    ) -> None:
        """Refuse places that cannot be used, before any work is done."""
        self._out, self._overlay, self._overwrite = out, overlay, overwrite
        self.names = [_MASKS, *[_KEYPOINTS, _IDS, _PARTS] * instruments, *[_TIPS, _ARMS] * arms]
        """What to write in `out`. The last is moved into place first, and the masks at the end."""
        if overlay and overlay.suffix.lower() != ".mp4":
            raise ToolsegError(f"the overlay is an MP4 video: {overlay} must end in .mp4")
        for folder in (out, *(out / name for name in self.names if name in _IMAGES)):
            if os.path.lexists(folder) and not folder.is_dir():
                raise ToolsegError(f"{folder} is not a folder: choose another --out")
        clear_partials(out)
        if not overwrite and out.is_dir() and any(out.iterdir()):
            raise ToolsegError(
                f"{out} is not an empty folder: choose another --out, or pass --overwrite to "
                "replace what toolseg segment wrote there"
            )

    def places(self) -> list[Path | None]:
        """List what a run writes, and what it removes of an earlier one."""
        names = (n for n in (*_IMAGES, *_HEADERS) if n in self.names or any(self._own_files(n)))
        return [*(self._out / name for name in names), self._overlay]

    def write(
        self, segmenter: Segmenter, recording: Recording, left_eye: Recording | None = None
    ) -> int:
        """Write the files of each frame, and return how many frames there are.

        If `recording` is a right eye alone, `left_eye` is followed with it, to give it its ids.
        """
        if reason := segmenter.why_uncalibrated(recording.layout):
            raise ToolsegError(f"{recording.path} has {reason}")
        if _PARTS in self.names and "jaws" not in segmenter.spec.outputs:
            logger.warning("this model finds no parts, so there are ids but no parts or points")
            self.names.remove(_PARTS)
        other = segmenter.calibrated(None)  # A calibration is the first eye's.
        if left_eye or len(recording.eyes) == 2:
            segmenter.share_ids(other)
        with self._drafts(recording) as drafts, ExitStack() as stack:
            frames = stack.enter_context(read_ahead(recording.frames(segmenter.layout)))
            queue = stack.enter_context(write_behind())
            whole, *copies = branch(frames, 1 + len(recording.eyes))
            if left_eye:
                left = stack.enter_context(read_ahead(left_eye.frames(other.layout)))
                guide = stack.enter_context(closing(other.predict_all(left)))
                whole = (frame for _, frame in zip(guide, whole, strict=True))
            # Masks alone are quicker, as nothing then follows the instruments.
            masks_only = self.names == [_MASKS] and not self._overlay
            run: Callable[..., Any] = Segmenter.segment_all if masks_only else Segmenter.predict_all
            eyes = [
                stack.enter_context(closing(run(own, _one_eye(recording, index, copy))))
                for index, (own, copy) in enumerate(zip((segmenter, other), copies, strict=False))
            ]
            steps = zip(whole, zip(*eyes, strict=True), strict=True)
            for step in track(steps, recording.name, recording.frame_count):
                queue(partial(drafts.add_masks if masks_only else drafts.add, *step))
        drafts.log_warnings()
        return drafts.count

    @contextmanager
    def _drafts(self, recording: Recording) -> Iterator["_Drafts"]:
        """Stage all before any is opened, so that all are closed before any is moved."""
        self._check_tables()
        with ExitStack() as staging:
            drafts, paths = _Drafts(recording), {}
            for name in self.names:
                final, owns = self._out / name, is_own_image if name in _IMAGES else None
                paths[name] = staging.enter_context(staged(final, self._overwrite, owns))
            overlay = staging.enter_context(staged_file(self._overlay, self._overwrite))
            with ExitStack() as files:
                for name, path in paths.items():
                    if name in _IMAGES:
                        drafts.folders[name] = _Folder(self._out / name, path)
                    else:
                        table = path.open("w", -1, "utf-8", "surrogateescape", newline="")
                        drafts.tables[name] = files.enter_context(table)
                        table.write(_HEADERS[name])
                if overlay:
                    drafts.video = files.enter_context(VideoWriter(overlay, recording.rate))
                yield drafts
            if _KEYPOINTS in paths:
                seal_table(paths[_KEYPOINTS], min(paths[_IDS].iterdir()))
            self._check_tables()  # Someone may have edited one meanwhile.
            self._remove_earlier_run()

    def _check_tables(self) -> None:
        for name in self.names:
            if name in _HEADERS and not any(self._own_files(name)):
                _check_absent(self._out / name)

    def _own_files(self, name: str) -> Iterator[Path]:
        """Yield the files of one output that are as an earlier run wrote them."""
        path = self._out / name
        if name in _IMAGES:
            yield from filter(is_own_image, list(path.glob("*.png")))
        elif is_own_table(path, self._out / _IDS) if name == _KEYPOINTS else _is_tips(path):
            yield path

    def _remove_earlier_run(self) -> None:
        """Remove its tables, and its images that no new ones replace: they fit no new mask."""
        for name in (*_HEADERS, *(name for name in _IMAGES if name not in self.names)):
            for path in (own := list(self._own_files(name))):
                path.unlink()
            if own and name in _IMAGES:
                with suppress(OSError):
                    (self._out / name).rmdir()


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
        if not is_own_image(final := self._final / f"{name}.png"):
            _check_absent(final)  # Now, and not when all is done.
        png = encode_mask(image, Origin.MODEL, SEGMENT)
        (self._draft / f"{name}.png").write_bytes(sealed(png, name))


class _Drafts:
    """Writes each frame's prediction to the outputs that were asked for."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.folders: dict[str, _Folder] = {}
        self.tables: dict[str, TextIO] = {}
        self.video: VideoWriter | None = None
        self.count = 0
        self._repeats: Counter[str] = Counter()
        self._warnings: Counter[str] = Counter()

    def add_masks(self, frame: Frame, eyes: Sequence[tuple[Frame, Mask]]) -> None:
        """Write the mask of the whole frame, given that of each of its eyes."""
        mask = self._recording.join([mask for _, mask in eyes], frame.rgb.shape[1])
        self.folders[_MASKS].add(self._next_name(frame), mask)

    def add(self, frame: Frame, eyes: Sequence[tuple[Frame, Prediction]]) -> None:
        """Write images and rows of the whole frame, given the prediction for each of its eyes."""
        name, width = self._next_name(frame), frame.rgb.shape[1]
        predictions, join = [each for _, each in eyes], partial(self._recording.join, width=width)
        for kind, folder in self.folders.items():
            folder.add(name, join([_IMAGES[kind](prediction) for prediction in predictions]))
        if _KEYPOINTS in self.tables:
            for prediction, left in zip(
                predictions, self._recording.left_edges(width), strict=True
            ):
                rows = (_keypoint_row(each, left) for each in prediction.instruments)
                self._write_rows(_KEYPOINTS, name, rows)
        if arms := predictions[0].arms:
            self._write_rows(_TIPS, name, _tip_rows(arms))
            self._warnings.update(arms.warnings)
        if self.video:
            self.video.write(join([prediction.overlay(eye.rgb) for eye, prediction in eyes]))

    def log_warnings(self) -> None:
        recording = self._recording.name
        for warning, count in self._warnings.items():
            logger.warning(f"{recording}: in {count} of the frames, {warning}")
        if self._repeats:
            logger.warning(
                f"{recording}: {self._repeats.total()} of the frames share a name with an earlier "
                "one; their masks are NAME_1.png, NAME_2.png and so on"
            )

    def _next_name(self, frame: Frame) -> str:
        name = frame.name
        while self.folders[_MASKS].has(name):
            self._repeats[frame.name] += 1
            name = f"{frame.name}_{self._repeats[frame.name]}"
        self.count += 1
        return name

    def _write_rows(self, table: str, frame: str, rows: Iterable[list[object]]) -> None:
        as_text = _FORMULA.sub(r"\1'", frame)
        csv.writer(self.tables[table], lineterminator="\n").writerows([as_text, *r] for r in rows)


def _keypoint_row(instrument: Instrument, left: int) -> list[object]:
    _, _, *points, confidence = Keypoints.of(instrument, left)
    cells = [*map(_cell, points), f"{confidence:.3f}"]
    return [instrument.id, instrument.arm or "", *cells, INSTRUMENTS_VERSION]


def _tip_rows(arms: Arms) -> Iterator[list[object]]:
    tips = arms.tips
    for name, arm in arms.each.items():
        numbers = (*tips.get(name, (math.nan, math.nan)), arm.agreement, arm.offset_mm)
        x, y, *fit = map(_cell, numbers)
        yield [name, x, y, arm.standing, *fit, TIPS_VERSION]


def _cell(number: float) -> str:
    """What is unknown is left empty."""
    return "" if math.isnan(number) else f"{number:.1f}"


def _is_tips(path: Path) -> bool:
    if not is_plain_file(path):
        return False
    with path.open("rb") as file:
        return file.read(len(_HEADERS[_TIPS])) == _HEADERS[_TIPS].encode()


def _check_absent(path: Path) -> None:
    if os.path.lexists(path):
        raise ToolsegError(
            f"{path} is not as toolseg segment wrote it, so it is not replaced: move it away, or "
            "choose another --out"
        )
