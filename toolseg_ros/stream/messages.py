"""ROS messages without ROS: their types, and their time.

Time is whole nanoseconds everywhere, as a float cannot hold a ROS stamp exactly.
"""

from typing import Any, TypeAlias

Message: TypeAlias = Any
"""rclpy's or rosbags'. They have the same fields but no common class, and neither is imported."""

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
JOINT_STATE = "sensor_msgs/msg/JointState"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"

MILLISECOND = 1_000_000
SECOND = 1_000_000_000

NOMINAL_RATE = 30
"""The frames a second that are assumed where pictures have no stamps."""


def stamp_ns(header: Message) -> int:
    """Return the stamp of a `std_msgs/Header`, rclpy's or rosbags', in nanoseconds."""
    stamp = header.stamp
    return int(stamp.sec) * SECOND + int(stamp.nanosec)
