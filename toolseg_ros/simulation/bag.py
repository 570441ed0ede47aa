"""Writes a scene as the MCAP bag that a dVRK would have recorded."""

import heapq
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from toolseg_ros.arrays import Size
from toolseg_ros.errors import ToolsegError
from toolseg_ros.outputs import staged
from toolseg_ros.progress import track
from toolseg_ros.robot import Camera
from toolseg_ros.simulation.green_screen import GreenScreenScene
from toolseg_ros.simulation.painting import Bytes
from toolseg_ros.simulation.scene import Scene
from toolseg_ros.stream import DEFAULT_LAYOUT, ECM_JOINTS, PSM_JOINTS

IMAGE_TOPIC = "/sim/left/image_raw"
MASK_TOPIC = "/sim/left/ground_truth"
CAMERA_INFO_TOPIC = "/sim/left/camera_info"
FRAME_RATE, JOINT_RATE = 30, 100

START_NS = 1_700_000_000 * 10**9
"""The stamp of the scene's time zero, which the first picture carries."""

_JOINT_TOPICS = {
    "/PSM1/measured_js": ("PSM1", PSM_JOINTS[:-1]),
    "/PSM1/jaw/measured_js": ("PSM1", PSM_JOINTS[-1:]),
    "/PSM2/measured_js": ("PSM2", PSM_JOINTS[:-1]),
    "/PSM2/jaw/measured_js": ("PSM2", PSM_JOINTS[-1:]),
    "/ECM/measured_js": ("ECM", ECM_JOINTS),
}
_JOINT_LEAD = 0.03  # seconds of joint samples before the first picture is taken, and after the last
_SECOND_RUN = 2**32  # Added to the seed, so that a repeated run has its own jitter.
_STORE = get_typestore(Stores.ROS2_JAZZY)


class _Record(NamedTuple):
    arrival_ns: int
    topic: str
    message: Any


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
                connections[topic] = writer.add_connection(topic, kind, typestore=_STORE)
            writer.write(connections[topic], arrival_ns, _STORE.serialize_cdr(message, kind))


def _camera_records(scene: Scene, seed: int, frames: int, delay: float) -> Iterator[_Record]:
    rng = np.random.default_rng(seed)
    for index in track(range(frames), "Simulating", frames):
        seconds = index / FRAME_RATE
        shot = scene.render(seconds - delay)
        header = _header(seconds, "sim_left")
        arrival = _nanoseconds(seconds + rng.uniform(0.003, 0.006))
        yield _Record(arrival, CAMERA_INFO_TOPIC, _camera_info(header, scene.camera))
        yield _Record(arrival + 1000, IMAGE_TOPIC, _image(header, shot.rgb, "rgb8"))
        yield _Record(arrival + 2000, MASK_TOPIC, _image(header, shot.mask, "mono8"))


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
        message = _message(
            "sensor_msgs/msg/JointState",
            header=_header(seconds, arm),
            name=list(names),
            position=position,
            velocity=(later - position) / 1e-3,
            effort=np.zeros(len(names)),
        )
        yield _Record(_nanoseconds(seconds + rng.uniform(0.0003, 0.002)), topic, message)


def _image(header: object, pixels: Bytes, encoding: str) -> object:
    return _message(
        "sensor_msgs/msg/Image",
        header=header,
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=0,
        step=pixels[0].size,
        data=pixels.reshape(-1),
    )


def _camera_info(header: object, camera: Camera) -> object:
    whole = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
    return _message(
        "sensor_msgs/msg/CameraInfo",
        header=header,
        height=camera.size[1],
        width=camera.size[0],
        distortion_model="plumb_bob",
        d=np.zeros(5),
        k=camera.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=(camera.matrix @ np.eye(3, 4)).ravel(),
        binning_x=0,
        binning_y=0,
        roi=_message("sensor_msgs/msg/RegionOfInterest", **whole),
    )


def _header(seconds: float, frame_id: str) -> object:
    sec, nanosec = divmod(_nanoseconds(seconds), 10**9)
    stamp = _message("builtin_interfaces/msg/Time", sec=sec, nanosec=nanosec)
    return _message("std_msgs/msg/Header", stamp=stamp, frame_id=frame_id)


def _message(kind: str, **fields: object) -> object:
    build: Callable[..., object] = _STORE.types[kind]
    return build(**fields)


def _nanoseconds(seconds: float) -> int:
    return START_NS + round(seconds * 1e9)
