"""Works through a study's runs, in one process or several, until they are done or time is up."""

import logging
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from filelock import Timeout

from toolseg_ros import __version__
from toolseg_ros.ablation.experiment import carry_out
from toolseg_ros.ablation.study import PLOT, TABLE, Run, Study
from toolseg_ros.ablation.table import write_table
from toolseg_ros.errors import ToolsegError

log = logging.getLogger(__name__)

_GRACE_SECONDS = 3  # for a worker to clear away an unfinished file
_AGAIN_SECONDS = 5  # Python drops an exception that is raised inside a destructor.


class _TimeUp(BaseException):
    """Like KeyboardInterrupt, it passes through code that handles errors."""


def run_study(
    prepare: Callable[[], Study],
    rows: Sequence[str],
    device: str,
    jobs: int,
    deadline: float | None,
) -> None:
    """Do what is left of `rows`, or of all, until a `time.monotonic` that limits `prepare` too."""
    study, succeeded = None, True
    try:
        with _time_limit(deadline):
            study = prepare()
            succeeded = _work(study, _runs_left(study, rows), device, jobs)
    except _TimeUp:
        log.info("The time is up: repeat the command to go on.")
    if study:
        write_table(study)
        count = f"{len(study.results())} of {len(study.runs())} runs"
        print(f"Wrote {study.out / TABLE} and {study.out / PLOT}, from {count}.")
    if not succeeded:
        raise ToolsegError("some runs failed, for the reasons above: the others are in the table")


def _runs_left(study: Study, rows: Sequence[str]) -> list[Run]:
    for name in rows or study.plan.rows:
        if reason := study.left_out(name):
            log.warning("Leaving out the row %s, as %s.", name, reason)
    done = study.results()
    runs = [run for run in study.runs(rows) if run not in done]
    if runs:
        write_table(study)
        if others := {each.toolseg for each in done.values()} - {__version__}:
            raise ToolsegError(
                f"{study.out / TABLE} shows the results of toolseg {min(others)}. New runs would "
                f"not compare with them: choose another --out for the {len(runs)} that are left"
            )
    log.info("Runs to do: %d, after %d finished.", len(runs), len(done))
    return runs


def _work(study: Study, runs: Sequence[Run], device: str, jobs: int = 1) -> bool:
    """Do the runs that no other process has taken, and tell whether none failed."""
    jobs = min(jobs, len(runs))
    if jobs <= 1:
        return all([_attempt(study, run, device) for run in runs])  # noqa: C419 (try them all)
    cores, context = sorted(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")
    processes = []
    try:
        for number in range(jobs):
            share = cores[number % len(cores) :: jobs]
            process = context.Process(target=_serve, args=(study, runs, device, number, share))
            process.start()
            processes.append(process)
        for number, process in enumerate(processes, 1):
            process.join()
            if (process.exitcode or 0) < 0:
                log.error("Process %d was killed, perhaps for memory: try fewer --jobs.", number)
    finally:
        for process in processes:
            process.terminate()
        for process in processes:
            process.join(_GRACE_SECONDS)
            process.kill()
    return all(process.exitcode == 0 for process in processes)


def _attempt(study: Study, run: Run, device: str) -> bool:
    """Return False if the run fails, which must not cost the hours of the others."""
    try:
        with study.lock(str(run)).acquire(blocking=False):
            if not study.result_path(run).exists():
                carry_out(study, run, device).write(study.result_path(run))
                write_table(study)
    except Timeout:
        pass  # Another process has it.
    except ToolsegError as error:
        log.error("%s failed: %s", run, error)
        return False
    return True


def _serve(study: Study, runs: Sequence[Run], device: str, number: int, cores: list[int]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C, and ends its workers.
    signal.signal(signal.SIGTERM, lambda code, _: sys.exit(128 + code))
    multiprocessing.set_start_method("fork", force=True)  # for the data loader, as in `train`
    os.environ["TTY_COMPATIBLE"] = "0"  # Several progress bars would overwrite each other.
    os.sched_setaffinity(0, cores)
    torch.set_num_threads(len(cores))
    logging.basicConfig(format=f"[{number + 1}] %(message)s")
    logging.getLogger("toolseg_ros").setLevel(logging.INFO)
    sys.exit(0 if _work(study, runs, device) else 1)


@contextmanager
def _time_limit(deadline: float | None) -> Iterator[None]:
    """Raise _TimeUp in the block at a `time.monotonic`, or never."""
    if deadline is None:
        yield
        return

    def interrupt(*_: object) -> None:
        raise _TimeUp

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 1e-3), _AGAIN_SECONDS)
        yield
    except Exception as error:
        # A library that is interrupted, as torch is in writing a file, may raise its own error.
        if time.monotonic() < deadline:
            raise
        raise _TimeUp from error
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
