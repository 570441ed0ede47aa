"""The `segment_node` program. It imports little, so that it can be interrupted from the start."""

import os
import signal
import sys
from typing import NoReturn

from toolseg_ros.errors import ToolsegError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def main() -> NoReturn:
    """Run the node until Ctrl-C or SIGTERM, which exit 0. A bad set-up exits 1 with one line."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))  # There is nothing to tidy up yet.
    try:
        _run()
    except ToolsegError as error:
        print(f"segment_node: {error}", file=sys.stderr)
        _exit(1)
    _exit(0)


def _run() -> None:
    from toolseg_ros.node.dds_profile import profile_environment
    from toolseg_ros.startup import cap_library_threads, keep_large_buffers, libraries

    keep_large_buffers()
    cap_library_threads()
    os.environ.update(profile_environment())
    with libraries("rclpy"):
        from toolseg_ros.node.context import ros_context
        from toolseg_ros.node.segmenter.node import SegmentNode

    # From here on DDS holds shared memory, which only an orderly exit gives back.
    received: list[int] = []
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda caught, _: received.append(caught))
    with ros_context(sys.argv) as context:
        SegmentNode(context).run(until=lambda: bool(received))


def _exit(status: int) -> NoReturn:
    # A normal exit would restore the default signal handlers, to be killed by a second Ctrl-C, and
    # would pull the interpreter from under a model that is still compiling.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    main()
