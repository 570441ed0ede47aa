"""`toolseg label`."""

import typer

from toolseg_ros.cli.label_chroma import chroma
from toolseg_ros.cli.label_export import export
from toolseg_ros.cli.label_import import import_
from toolseg_ros.cli.label_propagate import propagate
from toolseg_ros.cli.label_review import review
from toolseg_ros.cli.label_select import select

label = typer.Typer(
    name="label", help="Choose frames to label, and make, exchange and review their masks."
)
label.command()(select)
label.command("import")(import_)
label.command()(export)
label.command()(propagate)
label.command()(chroma)
label.command()(review)
