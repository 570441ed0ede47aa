"""`toolseg label`."""

import typer

from toolseg_ros.cli.label_chroma import chroma
from toolseg_ros.cli.label_edit import edit
from toolseg_ros.cli.label_export import export
from toolseg_ros.cli.label_import import import_
from toolseg_ros.cli.label_propagate import propagate
from toolseg_ros.cli.label_review import review
from toolseg_ros.cli.label_select import select

label = typer.Typer(name="label", help="Correct, make, exchange and review masks.")


@label.callback(invoke_without_command=True)
def _help_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        print(context.get_help())


label.command()(edit)
label.command()(select)
label.command("import")(import_)
label.command()(export)
label.command()(propagate)
label.command()(chroma)
label.command()(review)
