"""The `toolseg` command: its subcommands, and how they report trouble."""

import logging
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from toolseg_ros import __version__
from toolseg_ros.cli.label import label
from toolseg_ros.errors import ToolsegError

COMMANDS = (
    "segment",
    "evaluate",
    "train",
    "pretrain",
    "ablate",
    "simulate",
    "calibrate",
    "inspect",
    "doctor",
    "export",
    "bench",
)

app = typer.Typer(
    help="Instrument masks for the da Vinci Research Kit.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"toolseg {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


for name in COMMANDS:
    app.command()(getattr(import_module(f"toolseg_ros.cli.{name}"), name))
app.add_typer(label)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status. Trouble is one line on stderr."""
    logger, handler = logging.getLogger("toolseg_ros"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(handler)
    try:
        return int(app(list(arguments) or ["--help"], "toolseg", standalone_mode=False) or 0)
    except typer.TyperException as error:
        return _fail(error.format_message(), error.exit_code)
    except (ToolsegError, OSError) as error:
        return _fail(str(error), 1)
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


def main() -> None:
    """Run the command line."""
    # Unwinding, rather than dying on the spot, clears away unfinished outputs.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.exit(run(sys.argv[1:]))


def _fail(message: str, status: int) -> int:
    print("toolseg: error:", *message.splitlines(), file=sys.stderr)
    return status
