"""The `toolseg` program, and how it reports trouble. It starts on a bare interpreter too."""

import io
import logging
import signal
import sys
from collections.abc import Sequence

from toolseg_ros.errors import ToolsegError
from toolseg_ros.outputs import room_for
from toolseg_ros.startup import libraries


def main() -> None:
    """Run the command line."""
    # Unwinding, rather than dying on the spot, clears away unfinished outputs.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name need not be valid text.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status. Trouble is one line on stderr."""
    logger, handler = logging.getLogger("toolseg_ros"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(handler)
    try:
        with libraries(), room_for("the output"):
            return _dispatch(list(arguments) or ["--help"])
    except (ToolsegError, OSError) as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("out of memory")
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


def _dispatch(arguments: list[str]) -> int:
    from typer import TyperException

    from toolseg_ros.cli.app import app

    try:
        return int(app(arguments, "toolseg", standalone_mode=False) or 0)
    except TyperException as error:
        return _fail(error.format_message(), error.exit_code)


def _fail(message: str, status: int = 1) -> int:
    print("toolseg: error:", *message.splitlines(), file=sys.stderr)
    return status
