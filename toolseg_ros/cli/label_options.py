"""Options that the `toolseg label` commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

SAM = "facebook/sam2.1-hiera-tiny"

Out = Annotated[
    Path, Option(metavar="DIR", help="A new or empty folder, or an archive that ends in .zip.")
]
Format = Annotated[
    Literal["png", "cvat", "coco"],
    Option("--format", help="PNG masks, CVAT's Segmentation mask 1.1, or COCO instances."),
]


def same_view(image_topic: str | None, labels: str | None, side_by_side: str | None) -> list[str]:
    """Repeat the options that another command needs to reach the same labels."""
    given = {"--image": image_topic, "--labels": labels, "--side-by-side": side_by_side}
    return [word for option, value in given.items() if value for word in (option, value)]
