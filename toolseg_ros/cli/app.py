"""The subcommands of `toolseg`."""

from copy import copy
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption

from toolseg_ros import __version__
from toolseg_ros.cli.label import label

COMMANDS = (
    "segment",
    "evaluate",
    "adapt",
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


class _Commands(TyperGroup):
    """Commands that refuse two values for one option, where typer would keep the last."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:  # noqa: ANN401
        name, command, rest = super().resolve_command(ctx, args)
        if command is None or isinstance(command, TyperGroup):
            return name, command, rest
        # A copy of the command, in which every option is repeatable, collects all the values.
        twin = copy(command)
        twin.params = [copy(parameter) for parameter in command.params]
        single = [p for p in twin.params if isinstance(p, TyperOption) and not p.multiple]
        for option in single:
            option.multiple = True
        given = twin.make_parser(typer.Context(twin)).parse_args(list(rest))[0]
        for option in single:
            values = list(dict.fromkeys(given.get(option.name or "", ())))
            if len(values) > 1 and option.secondary_opts:
                ctx.fail(f"{option.opts[0]} and {option.secondary_opts[0]} conflict: give one")
            if len(values) > 1:
                ctx.fail(f"{option.opts[0]} takes one value, but got {values[0]} and {values[1]}")
        return name, command, rest


app = typer.Typer(
    cls=_Commands,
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
app.add_typer(label, cls=_Commands)
