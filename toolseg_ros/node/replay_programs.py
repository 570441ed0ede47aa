"""How `replay_player` and `replay_scorer` start: the launch may end them at any moment."""

import os
import signal
import sys
from contextlib import suppress
from importlib import import_module

from toolseg_ros.errors import ToolsegError
from toolseg_ros.startup import libraries


def replay_player() -> None:
    """Play a recording into the node."""
    _run("replay_player", "toolseg_ros.node.replay.player")


def replay_scorer() -> None:
    """Score the node's masks against the labels."""
    _run("replay_scorer", "toolseg_ros.node.replay.scorer")


def _run(program: str, module: str) -> None:
    """Run a module's `main`. Ctrl-C exits 0, and bad input exits 1 with one line."""
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))  # There is nothing to tidy up yet.
    try:
        with libraries("rclpy"):
            main = import_module(module).main
        with suppress(KeyboardInterrupt):
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, _interrupt_once)
            main()
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Or one that came now would fail the exit.
    except (ToolsegError, OSError) as error:
        sys.exit(f"{program}: {error}")


def _interrupt_once(*_: object) -> None:
    # Ctrl-C can come twice, from the terminal and from the launch, and must not cost the score.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise KeyboardInterrupt
