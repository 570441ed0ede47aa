import os
import subprocess
import sys

import pytest

PAGE_FAULTS = """
import resource
def faults_for_a_frame():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    copies = [bytearray(1920 * 1080 * 3) for _ in range(3)]
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
print([faults_for_a_frame() for _ in range(5)][-1])
"""


def number_from(code, **environment):
    code = f"from toolseg_ros.startup import *\n{code}"
    return int(subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment))


@pytest.mark.slow
def test_frame_sized_buffers_are_reused():
    assert 10 * number_from(f"keep_large_buffers(){PAGE_FAULTS}") < number_from(PAGE_FAULTS)


@pytest.mark.slow
def test_blas_starts_no_threads_whatever_the_shell_says():
    code = "cap_library_threads(); import numpy, os; print(len(os.listdir('/proc/self/task')))"
    assert number_from(code, OPENBLAS_NUM_THREADS="8") == 1
