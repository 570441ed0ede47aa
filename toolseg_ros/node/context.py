"""Joining and leaving the ROS graph."""

from collections.abc import Iterator
from contextlib import contextmanager

from rclpy.context import Context

from toolseg_ros.errors import ToolsegError


@contextmanager
def ros_context(arguments: list[str]) -> Iterator[Context]:
    """Yield a context for these command-line arguments. Signals stay the caller's business."""
    context = Context()
    try:
        context.init(arguments)
    except RuntimeError as error:
        # rcl ends its message with the place in its own source.
        reason = " ".join(str(error).split(", at ")[0].split())
        raise ToolsegError(f"ROS refuses its arguments or environment: {reason}") from error
    try:
        yield context
    finally:
        context.try_shutdown()
