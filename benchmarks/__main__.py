"""Run the speed benchmarks, and print the table of docs/performance.md."""

import os
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.table import HEADING, describe_machine

CPU_GROUPS = ("step", "node", "start", "commands", "train", "sizes", "lengths", "editor")
GROUPS = (*CPU_GROUPS, "gpu")


def main(
    groups: Annotated[
        list[str] | None, typer.Argument(help=f"{', '.join(GROUPS)}. Default: all but gpu.")
    ] = None,
    model: Annotated[Path | None, typer.Option(help="Default: the starter model.")] = None,
) -> None:
    """Measure each group's rows. A missed target is a verdict, and not an error."""
    chosen = groups or CPU_GROUPS
    if unknown := set(chosen) - set(GROUPS):
        raise typer.BadParameter(f"no group {', '.join(unknown)}: choose from {', '.join(GROUPS)}")
    if "gpu" not in chosen:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # Children inherit it.
    elif len(chosen) > 1:
        raise typer.BadParameter("run gpu alone: the other groups are confined to two cores")
    print(describe_machine(model), HEADING, sep="\n\n", flush=True)
    for group in chosen:
        for row in import_module(f"benchmarks.{group}").rows(model):
            print(row, flush=True)


if __name__ == "__main__":
    typer.run(main)
