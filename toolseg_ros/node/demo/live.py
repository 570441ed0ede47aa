"""The demo over real DDS: a stock dVRK's topics, and the node started with no argument."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from tempfile import TemporaryFile
from threading import Event

from rclpy.node import Node
from sensor_msgs.msg import Image

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.node.context import ros_node
from toolseg_ros.node.dds_profile import profile_environment
from toolseg_ros.node.isolation import private_graph
from toolseg_ros.node.replay.player import Player
from toolseg_ros.simulation.dvrk import Serialised, StockDvrk
from toolseg_ros.startup import keep_large_buffers
from toolseg_ros.stream import DEFAULT_LAYOUT, Frame, decode_image, stamp_ns

_PATIENCE = 120  # Seconds. The node compiles its model the first time that it runs.


def run_live(frames: Sequence[Frame]) -> tuple[dict[int, Mask], dict[int, Rgb], list[float]]:
    """Return masks and overlays by stamp, and the seconds from each image sent to its mask.

    They are kept in memory, so that scoring and encoding take no CPU from the run itself.
    """
    keep_large_buffers()
    dvrk = StockDvrk(DEFAULT_LAYOUT)
    sent: dict[int, float] = {}
    masks: dict[int, Mask] = {}
    overlays: dict[int, Rgb] = {}
    latencies: list[float] = []
    stamps = (frame.stamp_ns for frame in frames)

    def on_sending(message: Serialised) -> None:
        if message.topic == dvrk.left:
            sent[next(stamps)] = time.monotonic()

    def on_mask(mask: Image) -> None:
        latencies.append(time.monotonic() - sent[stamp_ns(mask.header)])
        masks[stamp_ns(mask.header)] = decode_image(mask)[..., 0].copy()

    def on_overlay(overlay: Image) -> None:
        overlays[stamp_ns(overlay.header)] = decode_image(overlay)

    with private_graph():
        os.environ.update(profile_environment())
        with _segment_node() as segmenter, _listener(mask=on_mask, overlay=on_overlay) as node:
            player = Player(node, dvrk.topics)
            _wait(lambda: player.node_takes(dvrk.left), "start", segmenter)
            player.play(dvrk.messages(frames, player.is_heard), before=on_sending)
            last = frames[-1].stamp_ns  # The node drops old frames, but never the newest.
            _wait(lambda: last in overlays and last in masks, "finish", segmenter)
    return masks, overlays, latencies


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
    done = Event()

    def spin() -> None:
        while not done.is_set():
            executor.spin_once(0.1)

    with ros_node("demo") as (node, executor), ThreadPoolExecutor(1) as thread:
        for output, callback in callbacks.items():
            node.create_subscription(Image, f"/toolseg/{output}", callback, 30)
        spinning = thread.submit(spin)
        try:
            yield node
        finally:
            done.set()
            spinning.result()


def _wait(condition: Callable[[], bool], what: str, segmenter: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if segmenter.poll() is not None or time.monotonic() > deadline:
            raise ToolsegError(f"the node did not {what}: its messages are above")
        time.sleep(0.02)
