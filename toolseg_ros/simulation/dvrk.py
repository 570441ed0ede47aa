"""A stock dVRK as ROS 2 shows it, playing any frames: for the demo, replay and the tests.

The names, types and QoS are those of dVRK 2.4 with its PID and IO topics on, and of dvrk_video's
stereo launch file with image_transport's plugins, on Humble or Jazzy. Cameras and joint states
carry messages. The rest, which toolseg never reads, are advertised and stay silent.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from toolseg_ros.arrays import Joints, Rgb
from toolseg_ros.simulation.messages import (
    camera_info,
    image_message,
    serialise,
    stamped,
    typestore,
)
from toolseg_ros.stream import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    ECM_JOINTS,
    IMAGE,
    JOINT_STATE,
    MILLISECOND,
    PSM_JOINTS,
    SECOND,
    Frame,
    JointLayout,
    Message,
    encode_jpeg,
)

_JOINT_PERIOD = 10 * MILLISECOND
_FRAME_PERIOD = SECOND // 30  # Where stamps do not say.
_RIGHT_EYE_LAG = 2 * MILLISECOND  # Each eye has a grabber of its own.
_MOTORS = (*PSM_JOINTS[:3], "disc_1", "disc_2", "disc_3", "disc_4")

_ARM_STATES = {
    "geometry_msgs/msg/PoseStamped": "measured_cp setpoint_cp local/measured_cp local/setpoint_cp",
    "geometry_msgs/msg/TwistStamped": "measured_cv local/measured_cv",
    "geometry_msgs/msg/WrenchStamped": "body/measured_cf spatial/measured_cf",
    "std_msgs/msg/Float64MultiArray": "body/jacobian spatial/jacobian",
    JOINT_STATE: "gravity_compensation/setpoint_js",
}
_ARM_EVENTS = {
    "crtk_msgs/msg/OperatingState": "operating_state",
    "sensor_msgs/msg/Joy": "arm_clutch IO/arm_clutch IO/SUJ_clutch",
    "std_msgs/msg/Bool": "goal_reached",
    "std_msgs/msg/Float64": "trajectory_j/ratio trajectory_j/ratio_v trajectory_j/ratio_a",
    "std_msgs/msg/String": "desired_state error warning status",
}
_PSM_EVENTS = {
    "sensor_msgs/msg/Joy": "IO/adapter IO/tool",
    "std_msgs/msg/Empty": "tool_type_request",
    "std_msgs/msg/String": "tool_type",
}
_ECM_EVENTS = {"std_msgs/msg/String": "endoscope_type"}
_TRANSPORTS = {
    COMPRESSED_IMAGE: "compressed compressedDepth zstd",
    "theora_image_transport/msg/Packet": "theora",
}


class Topic(NamedTuple):
    """A reliable topic."""

    type: str
    depth: int = 100
    latched: bool = False


class Serialised(NamedTuple):
    """A message in CDR, ready for a publisher or a bag."""

    topic: str
    arrival_ns: int
    data: bytes


class StockDvrk:
    """Two eyes under `/RIG`, and the arms of `layout`, which is that of the frames to be played."""

    def __init__(self, layout: JointLayout, rig: str = "dvrk") -> None:
        self.layout = layout
        self.left, self.right = f"/{rig}/left/image_raw", f"/{rig}/right/image_raw"
        self.topics = {"/tf": Topic("tf2_msgs/msg/TFMessage")}
        self._eyes = f"/{rig}/left", f"/{rig}/right"
        self._joints: dict[str, tuple[str, tuple[str, ...]]] = {}
        for eye in self._eyes:
            self._advertise(eye, {IMAGE: "image_raw", CAMERA_INFO: "camera_info"}, depth=1)
            self._advertise(f"{eye}/camera/image_raw", _TRANSPORTS, depth=1)
        for arm in layout.arms:
            self._add_arm(arm)
        self.topics |= dict.fromkeys(self._joints, Topic(JOINT_STATE))

    @property
    def types(self) -> dict[str, str]:
        """The type of each topic."""
        return {name: topic.type for name, topic in self.topics.items()}

    def messages(
        self,
        frames: Iterable[Frame],
        wanted: Callable[[str], object] = lambda _: True,
        video_delay: float = 0.0,
    ) -> Iterator[Serialised]:
        """Yield what the rig sends while its left eye sees `frames`, in order of arrival.

        Like the real one, it makes no message that is not `wanted`, but for the left eye's, which
        keep the pace. The right eye sees the same picture, a little to the side. A frame's joints
        are stamped `video_delay` seconds before it.
        """
        for topic, arrival, build in self._schedule(frames, round(video_delay * SECOND)):
            if (topic == self.left or wanted(topic)) and (message := build()):
                yield Serialised(topic, arrival, serialise(message))

    def record(self, path: Path, frames: Iterable[Frame]) -> Path:
        """Write the bag that `ros2 bag record --all` would, of the types that ROS itself has."""
        with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            connections = {
                name: writer.add_connection(name, kind, typestore=typestore())
                for name, kind in self.types.items()
                if kind in typestore().types
            }
            for topic, arrival, data in self.messages(frames):
                writer.write(connections[topic], arrival, data)
        return path

    def _advertise(
        self, namespace: str, names: dict[str, str], depth: int = 100, latched: bool = False
    ) -> None:
        for kind, words in names.items():
            self.topics |= {f"{namespace}/{w}": Topic(kind, depth, latched) for w in words.split()}

    def _add_arm(self, arm: str) -> None:
        is_psm = arm != "ECM"
        self._advertise(f"/{arm}", _ARM_STATES)
        self._advertise(f"/{arm}", _ARM_EVENTS, latched=True)
        self._advertise(f"/{arm}", _PSM_EVENTS if is_psm else _ECM_EVENTS, latched=True)
        self._advertise(f"/SUJ/{arm}", {JOINT_STATE: "measured_js"})
        joints, motors = (PSM_JOINTS[:-1], _MOTORS) if is_psm else (ECM_JOINTS, ECM_JOINTS)
        for state in ("measured_js", "setpoint_js"):
            self._joints[f"/{arm}/{state}"] = arm, joints
            self._joints[f"/PID/{arm}/{state}"] = arm, motors
            if is_psm:
                self._joints[f"/{arm}/jaw/{state}"] = arm, PSM_JOINTS[-1:]
        for sensor in ("", "pot/", "raw_pot/", "software/", "firmware/"):
            self._joints[f"/IO/IO_1/{arm}/{sensor}measured_js"] = arm, motors

    def _schedule(
        self, frames: Iterable[Frame], delay: int
    ) -> Iterator[tuple[str, int, Callable[[], Message]]]:
        last: Frame | None = None
        arrival = 0
        for frame in frames:
            wait = frame.stamp_ns - last.stamp_ns if last else 0
            wait = wait if 0 < wait <= 2 * SECOND else _FRAME_PERIOD
            arrival = arrival + wait if last else frame.stamp_ns or SECOND
            stamp = frame.stamp_ns or arrival
            # At about 100 Hz, and last at the picture's own moment, so that it gets its own values.
            steps = max(round(wait / _JOINT_PERIOD), 1) if last and not frame.starts_window else 1
            for step in reversed(range(steps)):
                early, values = wait * step // steps, frame.joints
                if last and step:
                    values = values + (last.joints - values) * np.float32(step / steps)
                for topic in self._joints:
                    build = partial(self._joint_state, topic, stamp - early - delay, values)
                    yield topic, arrival - early, build
            for index, eye in enumerate(self._eyes):
                lag = index * _RIGHT_EYE_LAG
                for name, make in _CAMERA.items():
                    view = partial(_view, make, stamp + lag, frame.rgb, index, f"{eye}_frame")
                    yield f"{eye}/{name}", arrival + lag, view
            last = frame

    def _joint_state(self, topic: str, stamp: int, values: Joints) -> Message:
        """Return a JointState, or None if the frames have no value for it."""
        arm, names = self._joints[topic]
        known = dict(zip(self.layout.channels, values.tolist(), strict=True))
        position, velocity = (
            np.array([known.get(f"{arm}/{name}{kind}", np.nan) for name in names])
            for kind in ("", "/velocity")
        )
        if np.isnan(position).all():
            return None
        position[["disc" in name for name in names]] = 0
        return stamped(JOINT_STATE, stamp, "", list(names), position, velocity, np.zeros(0))


def _view(
    make: Callable[[int, Rgb, str], Message], stamp: int, rgb: Rgb, eye: int, frame_id: str
) -> Message:
    return make(stamp, np.roll(rgb, -rgb.shape[1] // 50, axis=1) if eye else rgb, frame_id)


def _jpeg(stamp: int, rgb: Rgb, frame_id: str) -> Message:
    data = np.frombuffer(encode_jpeg(rgb), np.uint8)
    return stamped(COMPRESSED_IMAGE, stamp, frame_id, "rgb8; jpeg compressed bgr8", data)


def _uncalibrated(stamp: int, _: Rgb, frame_id: str) -> Message:
    """Return gscam's placeholder, which is for 320x240 whatever the picture's size."""
    distortion = np.array([-0.16999, 0.31931, 0.00929, 0.0004, 0])
    k = np.array([467.1411, 0, 158.56653, 0, 465.42608, 131.37432, 0, 0, 1])
    p = np.array([458.62505, 0, 158.1116, 0, 0, 457.90904, 131.91881, 0, 0, 0, 1, 0])
    return camera_info(stamp, frame_id, (320, 240), distortion, k, p)


_CAMERA: dict[str, Callable[[int, Rgb, str], Message]] = {
    "image_raw": image_message,
    "camera/image_raw/compressed": _jpeg,
    "camera_info": _uncalibrated,
}
