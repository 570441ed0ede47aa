"""Settings of the whole process. This imports nothing heavy, so that they can come first."""

import ctypes
import os

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def keep_large_buffers() -> None:
    """Have the allocator reuse frame-sized buffers.

    By default glibc hands each one back to the system, and the next frame pays for a page fault
    every 4 kB: several times the cost of receiving it.
    """
    libc = ctypes.CDLL(None)
    if hasattr(libc, "mallopt"):
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)


def cap_library_threads() -> None:
    """Keep BLAS and OpenMP from starting a thread a core: the control loop may need those cores.

    The network's own threads are set by the `threads` parameter.
    """
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
