"""Joining and leaving the ROS graph."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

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


@contextmanager
def ros_node(
    name: str, arguments: Sequence[str] = ()
) -> Iterator[tuple[Node, SingleThreadedExecutor]]:
    """Yield a plain node in a context of its own, with the executor that can spin it."""
    with ros_context(list(arguments)) as context:
        node = Node(name, context=context, start_parameter_services=False)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(node)
        try:
            yield node, executor
        finally:
            executor.shutdown()
            node.destroy_node()
