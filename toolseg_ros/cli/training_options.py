"""Options that `train` and `pretrain` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Val = Annotated[
    list[Path] | None,
    Option(
        metavar="RECORDING",
        help="A recording to validate on; repeat for more.",
        show_default="the last fifth of the recordings; none with --from",
    ),
]
Config = Annotated[
    str | None,
    Option(
        help="A YAML file, or a preset: live, finetune, paper, paper-small or ternaus.",
        show_default="live; finetune with --from",
    ),
]
Minutes = Annotated[
    float | None,
    Option(
        help="A wall-clock budget for everything, loading included.",
        show_default="the configuration's steps",
    ),
]
Seed = Annotated[int | None, Option(min=0, help="Replaces the configuration's seed.")]
