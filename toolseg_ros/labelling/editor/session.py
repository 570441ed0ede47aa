"""One run of the editor on one recording: its parts, and the threads that work behind the page."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from toolseg_ros.errors import ToolsegError, one_line
from toolseg_ros.labelling.editor.corrections import Change, Corrections
from toolseg_ros.labelling.editor.frames import Frames
from toolseg_ros.labelling.editor.models import Focus, Models
from toolseg_ros.labelling.editor.regions import Window
from toolseg_ros.labelling.editor.training import Running, Training
from toolseg_ros.labelling.editor.worklist import Worklist
from toolseg_ros.labelling.recording import LabelledRecording
from toolseg_ros.labels import LabelError, frame_key
from toolseg_ros.models import ModelFile
from toolseg_ros.outputs import check_free
from toolseg_ros.recordings import ReadOptions
from toolseg_ros.stream import JointLayout

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    """What a user asks of `toolseg label edit`."""

    recording: Path
    options: ReadOptions
    count: int = 10
    model: Path | None = None
    sam: str | None = None
    out: Path | None = None
    device: str = "auto"


class NotIndexedError(ToolsegError):
    """The frame may yet turn up in the part of the bag that has not been read."""


class Session:
    """Opening one reads a single frame. All slow work is done in the background, inside `with`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.labelled = self._open()
        recording = self.labelled.recording
        next(recording.frames(JointLayout(())))  # Refuses two eyes, or a file with no picture.
        out = settings.out or Path(f"{Path(recording.name).stem}.safetensors")
        self.labelled.check_output(out, settings.model)
        if settings.out:
            check_free(out)
        if settings.model:
            ModelFile.read(settings.model)
        self.frames = Frames(recording)
        self.frames.index_next()
        self.corrections = Corrections(self.labelled)
        self.models = Models(
            self.frames, self.corrections, settings.model, settings.sam, settings.device
        )
        self.worklist = Worklist(self.corrections.statuses, settings.count)
        self.training = Training(settings.recording, settings.options, out, settings.device)
        self.problem = ""
        """What went wrong in the background."""
        self.refusal = ""
        """Why nothing may be saved: the store holds the labels of another recording."""
        self._stop = threading.Event()
        self._threads = ThreadPoolExecutor(3, "toolseg-editor")

    def __enter__(self) -> "Session":
        self._begin(self._index)
        self._begin(lambda: self.models.work(self._stop))
        self._begin(lambda: self._choose(only_if_idle=True))
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self.models.look_at(None)
        self.training.stop()
        self._threads.shutdown()
        self.frames.close()

    def look_at(self, place: int, window: Window) -> None:
        """Have the models prepare this frame, and then those that follow it in the list."""
        if isinstance(self.training.state, Running):  # Leave the other cores to the training.
            self.models.look_at(Focus(place, window, []))
            return
        known = self.frames.places
        waiting = [known[key] for key in self.worklist.waiting() if key in known]
        after = waiting.index(place) + 1 if place in waiting else 0
        self.models.look_at(Focus(place, window, waiting[after:] + waiting[:after]))

    def choose_more(self) -> None:
        """Add frames to the list, unless that is under way."""
        if self.worklist.progress is None:
            self.worklist.progress = 0
            self._begin(self._choose)

    def save(self, change: Change) -> None:
        """Write a change to the label store."""
        if self.refusal:
            raise ToolsegError(self.refusal)
        indexed = self.frames.indexed
        if (place := self.frames.places.get(frame_key(change.frame))) is None:
            kind = ToolsegError if indexed else NotIndexedError
            raise kind(f"frame {change.frame} is not among the frames that are open")
        self.corrections.save(self.frames[place], change)

    def _open(self) -> LabelledRecording:
        return LabelledRecording(self._settings.recording, self._settings.options)

    def _index(self) -> None:
        while not self._stop.is_set() and self.frames.index_next():
            pass

    def _choose(self, only_if_idle: bool = False) -> None:
        try:
            source = self._open()  # Its own, since a store is not to be shared between threads.
            source.check_pictures()
            waiting = dict.fromkeys(self.worklist.waiting())
            if not (only_if_idle and waiting and source.in_range(waiting)):
                self.worklist.extend(source, self.models.starter.twin(), self._stop)
        except LabelError as fault:
            self.refusal = str(fault)
            raise
        finally:
            self.worklist.progress = None

    def _begin(self, job: Callable[[], None]) -> None:
        def run() -> None:
            try:
                job()
            except CancelledError:
                pass
            except Exception as fault:
                self.problem = one_line(fault)
                logger.error(self.problem, exc_info=not isinstance(fault, ToolsegError | OSError))

        self._threads.submit(run)
