"""Time, which is whole nanoseconds everywhere: a float cannot hold a ROS stamp exactly."""

from toolseg_ros.stream.messages import Message

MILLISECOND = 1_000_000
SECOND = 1_000_000_000


def stamp_ns(header: Message) -> int:
    """Return the stamp of a `std_msgs/Header`, rclpy's or rosbags', in nanoseconds."""
    stamp = header.stamp
    return int(stamp.sec) * SECOND + int(stamp.nanosec)
