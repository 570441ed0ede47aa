"""Works through the runs, in this process or in several that share out the cores."""

import logging
import multiprocessing
import os
import signal
import sys
from collections.abc import Sequence

import torch
from filelock import Timeout

from toolseg_ros.ablation.report import write_report
from toolseg_ros.ablation.runner import carry_out
from toolseg_ros.ablation.study import Run, Study
from toolseg_ros.errors import ToolsegError

log = logging.getLogger(__name__)

_GRACE_SECONDS = 3  # for a worker to clear away an unfinished file


def work(study: Study, runs: Sequence[Run], device: str, jobs: int = 1) -> bool:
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
                write_report(study)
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
    sys.exit(0 if work(study, runs, device) else 1)
