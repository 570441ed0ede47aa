"""The Train button: `toolseg adapt` in a process of its own, which can be watched and stopped."""

import multiprocessing
import signal
import sys
import threading
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from toolseg_ros.errors import ToolsegError, one_line
from toolseg_ros.labelling.recording import LabelledRecording
from toolseg_ros.recordings import ReadOptions, open_recording

if TYPE_CHECKING:
    from toolseg_ros.labelling.adapt import Adaptation


class Running(NamedTuple):
    """A run's progress."""

    stage: str
    share: float


class Failed(NamedTuple):
    """Why a run gave no model."""

    reason: str


class Finished(NamedTuple):
    """A new model, and how it compares with the starter."""

    model: str
    outcome: str
    headline: str
    details: list[str]
    launch: str
    frames: list[str]
    """The captions of the frames that changed most."""
    pictures: list[dict[str, bytes]]

    @classmethod
    def of(cls, model: Path, result: "Adaptation") -> "Finished":
        """Keep plain values only, so that the server need not import the training code."""
        verdict, changes = result.verdict, result.changes
        return cls(
            str(model),
            verdict.outcome.name.lower(),
            verdict.headline,
            [result.labels, *verdict.details],
            result.launch_line,
            [f"Frame {each.name}{', not trained on' * each.held_out}" for each in changes],
            [each.pictures() for each in changes],
        )


State: TypeAlias = Running | Failed | Finished | None


class Training:
    """One run at a time. None replaces a file: the second model is `NAME_2.safetensors`."""

    def __init__(self, recording: Path, options: ReadOptions, out: Path, device: str) -> None:
        self._recording, self._options, self._out, self._device = recording, options, out, device
        self._lock = threading.Lock()
        self._run: tuple[BaseProcess, threading.Thread] | None = None
        self.state: State = None

    @property
    def out(self) -> Path:
        """Where the next model goes, with its page of before and after beside it."""
        first = self._out.absolute()
        names = (first.with_stem(f"{first.stem}_{n}") if n > 1 else first for n in count(1))
        return next(p for p in names if not (p.exists() or p.with_name(f"{p.name}.html").exists()))

    def start(self, minutes: float) -> None:
        """Begin a run, unless one is under way."""
        with self._lock:
            if isinstance(self.state, Running):
                return
            context = multiprocessing.get_context("spawn")  # A fork would copy our threads' locks.
            ours, theirs = context.Pipe(duplex=False)
            job = theirs, self._recording, self._options, self.out, minutes, self._device
            process = context.Process(target=_train, args=job)
            process.start()
            theirs.close()
            self.state = Running("Starting", 0)
            self._run = process, threading.Thread(target=self._follow, args=(process, ours))
            self._run[1].start()

    def stop(self) -> None:
        """End the run that is under way, if there is one."""
        with self._lock:
            if self._run and isinstance(self.state, Running):
                process, follower = self._run
                process.terminate()
                follower.join()
                self.state = self.state if isinstance(self.state, Finished) else None

    def _follow(self, process: BaseProcess, pipe: Connection) -> None:
        with pipe, suppress(EOFError, OSError):
            while isinstance(state := pipe.recv(), Running):
                self.state = state
            self.state = state
            return
        process.join()
        self.state = Failed(f"the process ended early, with status {process.exitcode}")


def _train(
    pipe: Connection, path: Path, options: ReadOptions, out: Path, minutes: float, device: str
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then stops this.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Unwinding clears unfinished outputs.
    from toolseg_ros.labelling.adapt import AdaptRequest, adapt

    with suppress(BrokenPipeError):  # The server was killed, and nobody waits for the model.
        try:
            recording = open_recording(path, LabelledRecording(path, options).recording.options)
            request = AdaptRequest([recording], out, minutes=minutes, device=device)
            result = adapt(request, lambda stage, share: pipe.send(Running(stage, share)))
            pipe.send(Finished.of(out, result))
        except (ToolsegError, OSError) as fault:
            pipe.send(Failed(one_line(fault)))
