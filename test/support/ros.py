"""Real ROS 2 for tests, on a graph that no robot and no other test can see.

require_ros()  # at the top of the module, before importing rclpy

with isolated_ros(), ros_node() as node, child(SEGMENT_NODE) as segmenter:
    wait_until(lambda: node.count_publishers("/toolseg/mask"), "the node", segmenter)
    assert segmenter.stop() == 0
"""

import importlib.util
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from toolseg_ros.node.isolation import private_graph


def _program(module, function):
    return [sys.executable, "-c", f"from toolseg_ros.node.{module} import {function} as f; f()"]


SEGMENT_NODE = _program("main", "main")
PLAYER = _program("replay_programs", "replay_player")
SCORER = _program("replay_programs", "replay_scorer")


def require_ros(*packages):
    """Skip the test, or the module, unless rclpy and `packages` are installed."""
    __tracebackhide__ = True  # The skip is then listed under the test's own name.
    missing = [name for name in ("rclpy", *packages) if importlib.util.find_spec(name) is None]
    if missing:
        pytest.skip(f"needs ROS 2's {', '.join(missing)}", allow_module_level=True)


@contextmanager
def isolated_ros():
    """Put rclpy in this process, and every child, on a private graph. Yield its domain."""
    require_ros()
    with private_graph() as domain, tempfile.TemporaryDirectory() as logs:
        os.environ["ROS_LOG_DIR"] = logs
        # The rclpy wheels keep their index in the venv. They have set LD_LIBRARY_PATH already.
        prefixes = [os.environ.get("AMENT_PREFIX_PATH"), sys.prefix]
        os.environ["AMENT_PREFIX_PATH"] = os.pathsep.join(filter(None, prefixes))
        yield domain


@contextmanager
def ros_node(name="tester"):
    """Yield an rclpy node that spins on its own thread. Use it inside `isolated_ros`."""
    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    assert os.environ.get("SKIP_DEFAULT_XML_FILE"), "enter isolated_ros() first"
    context = rclpy.Context()
    context.init(args=[])
    node = rclpy.create_node(name, context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)

    def spin(is_done):
        while not is_done():
            executor.spin_once(0.05)

    try:
        with in_thread(spin):
            yield node
    finally:
        node.destroy_node()
        context.shutdown()


@contextmanager
def in_thread(loop):
    """Run `loop(is_done)` until the block ends."""
    done = threading.Event()
    thread = threading.Thread(target=loop, args=[done.is_set], daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class Child(subprocess.Popen):
    """A process in a group of its own, with stdout and stderr gathered in `output`."""

    def __init__(self, command, log, **options):
        self._log = Path(log.name)
        words = [str(word) for word in command]
        super().__init__(words, stdout=log, stderr=log, start_new_session=True, **options)

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def stop(self, how=signal.SIGINT):
        """Send a signal and return the exit status."""
        self.send_signal(how)
        return self.wait()

    def kill_group(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)


@contextmanager
def child(command, limit=120, **options):
    """Run `command` until the block ends, and for `limit` seconds at most. Options are Popen's."""
    with tempfile.NamedTemporaryFile() as log, Child(command, log, **options) as process:
        watchdog = threading.Timer(limit, process.kill_group)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            with suppress(subprocess.TimeoutExpired):
                process.terminate()  # A killed process leaves its DDS segments in /dev/shm.
                process.wait(5)
            process.kill_group()
            print(process.output)  # pytest shows this if the test fails.


def wait_until(condition, what="the condition", *children, timeout=60):
    """Return the first true value of `condition()`. Fail if time runs out or a child exits."""
    deadline = time.monotonic() + timeout
    while True:
        exited = [process for process in children if process.poll() is not None]
        if result := condition():
            return result
        if exited:
            pytest.fail(f"waiting for {what}, a process exited:\n{exited[0].output}")
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what}")
        time.sleep(0.02)
