"""The type of a ROS message."""

from typing import Any, TypeAlias

Message: TypeAlias = Any
"""rclpy's or rosbags'. They have the same fields but no common class, and neither is imported."""
