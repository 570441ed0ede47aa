"""The demo over real DDS: the node in a process of its own, fed by the replay player."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from tempfile import TemporaryFile
from threading import Event

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import Image

from toolseg_ros.errors import ToolsegError
from toolseg_ros.node.context import ros_context
from toolseg_ros.node.dds_profile import (
    use_shipped_profile,
)
from toolseg_ros.node.demo.results import Results
from toolseg_ros.node.isolation import private_graph
from toolseg_ros.node.player import Player
from toolseg_ros.process import keep_large_buffers
from toolseg_ros.recordings import BagRecording
from toolseg_ros.stream import decode_image, decode_mask, stamp_ns

_PATIENCE = 120  # Seconds. The node compiles its model the first time that it runs.


def run_live(bag: BagRecording) -> Results:
    """Play `bag` into a fresh node. Latency runs from publishing an image to receiving its mask."""
    keep_large_buffers()
    results = Results()
    sent: dict[int, float] = {}
    overlaid: set[int] = set()

    def on_frame(stamp: int) -> None:
        sent[stamp] = time.monotonic()

    def on_mask(mask: Image) -> None:
        results.latencies.append(time.monotonic() - sent[stamp_ns(mask.header)])
        results.masks[str(stamp_ns(mask.header))] = decode_mask(mask)

    def on_overlay(overlay: Image) -> None:
        results.overlays.append(decode_image(overlay))
        overlaid.add(stamp_ns(overlay.header))

    with private_graph():
        use_shipped_profile()
        with _segment_node() as segmenter, _listener(mask=on_mask, overlay=on_overlay) as node:
            player = Player(node, bag)
            _wait(player.is_heard, "start", segmenter)
            player.play(1.0, on_frame)
            last = max(sent)  # The node drops old frames, but never the newest.
            _wait(lambda: last in overlaid and str(last) in results.masks, "finish", segmenter)
    return results


@contextmanager
def _segment_node() -> Iterator[subprocess.Popen[bytes]]:
    """Run the node, and show its log only if the demo fails."""
    command = [sys.executable, "-m", "toolseg_ros.node.main"]
    with TemporaryFile("a+") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            yield process
        except ToolsegError:
            log.seek(0)
            sys.stderr.write(log.read())
            raise
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def _listener(**callbacks: Callable[[Image], None]) -> Iterator[Node]:
    """Yield a node whose own thread hands the named outputs of `toolseg` to their callbacks."""
    with ros_context([]) as context, ThreadPoolExecutor(1) as thread:
        node, done = Node("demo", context=context), Event()
        for output, callback in callbacks.items():
            node.create_subscription(Image, f"/toolseg/{output}", callback, 30)
        spinning = thread.submit(_spin, node, done)
        try:
            yield node
        finally:
            done.set()
            spinning.result()
            node.destroy_node()


def _spin(node: Node, done: Event) -> None:
    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(node)
    while not done.is_set():
        executor.spin_once(0.1)


def _wait(condition: Callable[[], bool], what: str, segmenter: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if segmenter.poll() is not None or time.monotonic() > deadline:
            raise ToolsegError(f"the node did not {what}: its messages are above")
        time.sleep(0.02)
