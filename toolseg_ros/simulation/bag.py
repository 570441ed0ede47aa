"""Writes a scene as the MCAP bag that a dVRK would have recorded."""

import heapq
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from toolseg_ros.arrays import Size
from toolseg_ros.errors import ToolsegError
from toolseg_ros.outputs import staged
from toolseg_ros.progress import track
from toolseg_ros.simulation.green_screen import GreenScreenScene
from toolseg_ros.simulation.messages import (
    camera_info,
    image_message,
    png_message,
    serialise,
    stamped,
    typestore,
)
from toolseg_ros.simulation.scene import Scene
from toolseg_ros.stream import DEFAULT_LAYOUT, ECM_JOINTS, JOINT_STATE, PSM_JOINTS, SECOND, Message

IMAGE_TOPIC = "/sim/left/image_raw"
MASK_TOPIC = "/sim/left/ground_truth"
CAMERA_INFO_TOPIC = "/sim/left/camera_info"
FRAME_RATE, JOINT_RATE = 30, 100

START_NS = 1_700_000_000 * 10**9
"""The stamp of the scene's time zero, which the first picture carries."""

_FRAME_ID = "sim_left"
_JOINT_TOPICS = {
    "/PSM1/measured_js": ("PSM1", PSM_JOINTS[:-1]),
    "/PSM1/jaw/measured_js": ("PSM1", PSM_JOINTS[-1:]),
    "/PSM2/measured_js": ("PSM2", PSM_JOINTS[:-1]),
    "/PSM2/jaw/measured_js": ("PSM2", PSM_JOINTS[-1:]),
    "/ECM/measured_js": ("ECM", ECM_JOINTS),
}
_JOINT_LEAD = 0.03  # seconds of joint samples before the first picture is taken, and after the last
_SECOND_RUN = 2**32  # Added to the seed, so that a repeated run has its own jitter.


class _Record(NamedTuple):
    arrival_ns: int
    topic: str
    message: Message


def write_bag(
    path: Path,
    frames: int,
    seed: int,
    size: Size = (640, 480),
    video_delay: float = 0.0,
    varied: bool = False,
    green_screen: bool = False,
) -> None:
    """Write a bag folder. Pictures and masks are `video_delay` seconds older than their stamps."""
    from rosbags.rosbag2 import StoragePlugin, Writer

    if not 0 <= video_delay <= 1:
        raise ToolsegError(f"the video delay must be 0 to 1 seconds, not {video_delay}")
    scene = (GreenScreenScene if green_screen else Scene)(seed, size, varied)
    timing = seed + _SECOND_RUN * green_screen
    span = (-video_delay - _JOINT_LEAD, (frames - 1) / FRAME_RATE + _JOINT_LEAD)
    streams = [_joint_records(scene, timing, topic, span) for topic in _JOINT_TOPICS]
    streams.append(_camera_records(scene, timing, frames, video_delay))
    # Version 8 keeps QoS as text, which both Humble's and Jazzy's rosbag2 parse.
    with (
        staged(Path(path)) as draft,
        Writer(draft, version=8, storage_plugin=StoragePlugin.MCAP) as writer,
    ):
        writer.set_custom_data("simulated_by", f"toolseg, seed {seed}")
        connections = {}
        for arrival_ns, topic, message in heapq.merge(*streams, key=lambda r: r.arrival_ns):
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=typestore())
            writer.write(connections[topic], arrival_ns, serialise(message))


def _camera_records(scene: Scene, seed: int, frames: int, delay: float) -> Iterator[_Record]:
    rng, matrix = np.random.default_rng(seed), scene.camera.matrix
    lens = scene.camera.size, np.zeros(5), matrix, matrix @ np.eye(3, 4)
    for index in track(range(frames), "Simulating", frames):
        seconds = index / FRAME_RATE
        shot = scene.render(seconds - delay)
        stamp = _nanoseconds(seconds)
        arrival = _nanoseconds(seconds + rng.uniform(0.003, 0.006))
        yield _Record(arrival, CAMERA_INFO_TOPIC, camera_info(stamp, _FRAME_ID, *lens))
        yield _Record(arrival + 1000, IMAGE_TOPIC, image_message(stamp, shot.rgb, _FRAME_ID))
        yield _Record(arrival + 2000, MASK_TOPIC, image_message(stamp, shot.mask, _FRAME_ID))
        for layer, pixels in (("parts", shot.parts), ("instruments", shot.arms)):
            message = png_message(stamp, pixels, _FRAME_ID)
            yield _Record(arrival + 3000, f"{MASK_TOPIC}/{layer}/compressed", message)


def _joint_records(
    scene: Scene, seed: int, topic: str, span: tuple[float, float]
) -> Iterator[_Record]:
    """Sample one topic on a clock of its own, with jitter in both stamp and arrival."""
    arm, names = _JOINT_TOPICS[topic]
    channels = [DEFAULT_LAYOUT.channels.index(f"{arm}/{name}") for name in names]
    rng = np.random.default_rng([seed, channels[0]])
    phase = np.random.default_rng([seed, *arm.encode()]).random()
    for tick in range(int(span[0] * JOINT_RATE) - 1, int(span[1] * JOINT_RATE)):
        seconds = (tick + phase) / JOINT_RATE + rng.uniform(0, 0.0005)
        position, later = (scene.joints(seconds + dt)[channels].astype(float) for dt in (0, 1e-3))
        state = list(names), position, (later - position) / 1e-3, np.zeros(len(names))
        message = stamped(JOINT_STATE, _nanoseconds(seconds), arm, *state)
        yield _Record(_nanoseconds(seconds + rng.uniform(0.0003, 0.002)), topic, message)


def _nanoseconds(seconds: float) -> int:
    return START_NS + round(seconds * SECOND)
