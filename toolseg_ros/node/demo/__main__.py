"""The demo's command line, which imports little, so that it can say what is not installed."""

import argparse
import signal
import sys
from pathlib import Path

from toolseg_ros.errors import ToolsegError
from toolseg_ros.startup import libraries


def main() -> None:
    """Simulate a dVRK recording, segment it, and leave overlay.mp4."""
    parser = argparse.ArgumentParser(prog="scripts/demo", description=main.__doc__)
    parser.add_argument("--out", type=Path, default=Path("demo-output"), help="a folder")
    parser.add_argument("--frames", type=int, default=150, help="at 30 Hz")
    options = parser.parse_args()
    if not 1 <= options.frames <= 900:  # Pictures and overlays wait in memory, at 1 MB each.
        parser.error("--frames is from 1 to 900")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with libraries():
            from toolseg_ros.node.demo.steps import demonstrate

        demonstrate(options.out / "overlay.mp4", options.frames)
    except (ToolsegError, OSError) as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit("demo: interrupted")


if __name__ == "__main__":
    main()
