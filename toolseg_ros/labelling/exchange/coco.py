"""COCO instances: polygons, and run lengths as a list or as a string."""

import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar

import cv2
import numpy as np
from pydantic import BaseModel, Discriminator, Field, NonNegativeInt, Tag, ValidationError

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.exchange.archives import LARGEST_TEXT, Files
from toolseg_ros.labelling.exchange.frames import (
    Delivery,
    Drawing,
    Incoming,
    Outgoing,
    write_file,
    write_image,
)
from toolseg_ros.labels import (
    IGNORE,
    INSTRUMENT,
    PARTS,
    Annotation,
    ClassChoice,
    Label,
    Origin,
    id_of,
    meaning,
    part_of,
)
from toolseg_ros.stream import MAX_SIDE, check_size
from toolseg_ros.validation import describe, read_json

_CATEGORIES = {name: number for number, name in enumerate([INSTRUMENT, *PARTS, IGNORE], 1)}
_MOST_IMAGES, _MOST_ANNOTATIONS = 100_000, 300_000
_MOST_SHAPES, _MOST_DRAWN, _LONGEST_OUTLINES = 1000, 500_000_000, 1_000_000  # For each image.

_Item = TypeVar("_Item")
# Millions of faults would fill memory.
_List: TypeAlias = Annotated[list[_Item], Field(fail_fast=True)]
_Id = Annotated[int, Field(ge=0, le=255)]
_Coordinate = Annotated[float, Field(ge=-MAX_SIDE, le=2 * MAX_SIDE)]


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: int
    height: int


class _Category(BaseModel):
    id: int | str
    name: str


class _Runs(BaseModel):
    size: tuple[int, int]
    counts: _List[NonNegativeInt] | str


_Outline: TypeAlias = Annotated[
    Annotated[_Runs, Tag("runs")] | Annotated[_List[_List[_Coordinate]], Tag("polygons")],
    Discriminator(lambda drawn: "runs" if isinstance(drawn, dict) else "polygons"),
]


class _Attributes(BaseModel):
    instrument_id: _Id = 0
    track_id: int | str | None = None
    """CVAT's, which counts from 0."""


class _Shape(BaseModel):
    image_id: int | str
    category_id: int | str
    segmentation: _Outline | None = None
    score: float | None = None
    instrument_id: _Id = 0
    attributes: _Attributes | list[object] | None = None
    """CVAT writes a mapping, and some other tools a list."""

    def instrument(self, category: str) -> int:
        """Return the id of its instrument, or 0. A part's track does not tell whose part it is."""
        said = self.attributes if isinstance(self.attributes, _Attributes) else _Attributes()
        is_whole = not part_of(category) and meaning(category) != IGNORE
        track = said.track_id if is_whole and isinstance(said.track_id, int) else -1
        number = self.instrument_id or said.instrument_id or id_of(category) or track + 1
        return number if 0 < number < 256 else 0

    def polygons(self) -> list[list[float]]:
        """List those that have an area. pycocotools would read four numbers as a box."""
        drawn = [] if isinstance(self.segmentation, _Runs) else self.segmentation or []
        if any(len(polygon) % 2 for polygon in drawn):
            raise ToolsegError("a polygon has an odd number of coordinates")
        return [polygon for polygon in drawn if len(polygon) >= 6]

    def is_outlined(self) -> bool:
        return isinstance(self.segmentation, _Runs) or bool(self.polygons())


class _Document(BaseModel):
    images: _List[_Image] = Field(max_length=_MOST_IMAGES)
    categories: _List[_Category] = Field(max_length=10_000)
    annotations: _List[_Shape] = Field([], max_length=_MOST_ANNOTATIONS)


def write_coco(folder: Path, frames: Iterable[Outgoing]) -> None:
    """Write each mask as CVAT does: as a crowd of run lengths, which keeps its holes."""
    images: list[dict[str, object]] = []
    shapes: list[dict[str, object]] = []
    for number, frame in enumerate(frames, 1):
        name, (height, width) = f"{frame.name}.png", frame.rgb.shape[:2]
        write_image(folder / "images" / "default" / name, frame.rgb)
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        for shape in _crowds(frame):
            shapes.append({"id": len(shapes) + 1, "image_id": number, **shape})
    used = {1, *(shape["category_id"] for shape in shapes)}
    kinds = [{"id": n, "name": k, "supercategory": ""} for k, n in _CATEGORIES.items() if n in used]
    document = {"info": {}, "licenses": [], "categories": kinds, "images": images}
    text = json.dumps({**document, "annotations": shapes})
    write_file(folder / "annotations" / "instances_default.json", text.encode())


def read_coco(files: Files, paths: list[Path], classes: Sequence[str]) -> Delivery:
    """Read each file's images, with all the shapes of each, crowds too."""
    if find_spec("pycocotools") is None:
        raise ToolsegError("reading COCO needs the `label` extra: pip install pycocotools")
    declared: dict[str, None] = {}
    drawn: set[str] = set()
    choice, items = ClassChoice(classes, declared=lambda: declared if classes else drawn), []
    for path in paths:
        try:
            document = _Document.model_validate(read_json(path, "a COCO file", LARGEST_TEXT))
        except ValidationError as error:
            raise ToolsegError(
                f"{path} is not a COCO file of instances ({describe(error)})"
            ) from None
        declared |= dict.fromkeys(category.name for category in document.categories)
        shapes = _shapes_by_image(document, files.name(path))
        drawn |= {name for each in shapes.values() for name, _ in each}
        items += [
            Incoming(image.file_name, partial(_read, image, shapes[str(image.id)], choice))
            for image in document.images
        ]
    return Delivery("coco", items, list(declared))


def _crowds(frame: Outgoing) -> Iterator[dict[str, object]]:
    for name, number, mask in frame.by_class():
        edges = np.flatnonzero(np.diff(mask.ravel("F") > 0, prepend=False))
        counts = np.diff([0, *edges, mask.size]).tolist()
        yield {
            "category_id": _CATEGORIES[name],
            "segmentation": {"counts": counts, "size": mask.shape},
            "area": cv2.countNonZero(mask),
            "bbox": cv2.boundingRect(mask),
            "iscrowd": 1,
            # Datumaro, and so CVAT, drops keys that it does not know, and keeps attributes.
            **({"attributes": {"instrument_id": number}} if number else {}),
        }


def _shapes_by_image(document: _Document, file: object) -> dict[str, list[tuple[str, _Shape]]]:
    """List each image's shapes with their classes. Some tools quote an id in one place only."""
    shapes: dict[str, list[tuple[str, _Shape]]] = {str(image.id): [] for image in document.images}
    names = {str(category.id): category.name for category in document.categories}
    if len(shapes) < len(document.images) or len(names) < len(document.categories):
        raise ToolsegError(f"{file} gives two images or two categories the same id")
    for shape in document.annotations:
        image, category = str(shape.image_id), str(shape.category_id)
        if image not in shapes or category not in names:
            raise ToolsegError(
                f"{file} has an annotation of image {image} and category {category}, "
                "but does not list both"
            )
        shapes[image].append((names[category], shape))
    return shapes


def _read(image: _Image, shapes: list[tuple[str, _Shape]], choice: ClassChoice) -> Drawing:
    taken = choice.instruments({name for name, _ in shapes})
    if not any(name in taken or shape.is_outlined() for name, shape in shapes):
        return Drawing()
    check_size(image.width, image.height)
    wanted = [(name, shape) for name, shape in shapes if name in taken or meaning(name) == IGNORE]
    _check_effort([shape for _, shape in wanted], image.width * image.height)
    size = image.height, image.width
    layers: defaultdict[str, Mask] = defaultdict(lambda: np.zeros(size, np.uint8))
    # Jaws lie over the outline of their whole instrument, not under it.
    for name, shape in sorted(wanted, key=lambda each: part_of(each[0])):
        inside = _draw(shape, size) > 0
        layers["mask" if name in taken else IGNORE][inside] = 255
        if part := part_of(name):
            layers["parts"][inside] = part
        if number := shape.instrument(name):
            layers["instruments"][inside] = number
    found = Annotation(layers.pop("mask", np.zeros(size, np.uint8))).with_layers(layers)
    predicted = all(shape.score is not None for _, shape in shapes)  # Only a model gives a score.
    return Drawing(found, Label(Origin.MODEL, "coco") if predicted else None)


def _check_effort(shapes: list[_Shape], pixels: int) -> None:
    """pycocotools fills a whole image for each shape, and keeps every step along an outline."""
    polygons = [polygon for shape in shapes for polygon in shape.polygons()]
    most = min(_MOST_SHAPES, _MOST_DRAWN // pixels)
    if len(shapes) > most or len(polygons) > 10 * _MOST_SHAPES:
        raise ToolsegError(f"it is over the limit of {most} shapes, or 10,000 polygons")
    corners = (np.reshape(polygon, (-1, 2)) for polygon in polygons)
    steps = (abs(each - np.roll(each, 1, axis=0)).max(axis=1) + 1 for each in corners)
    if sum(each.sum() for each in steps) > _LONGEST_OUTLINES:
        raise ToolsegError(f"it is over the limit of {_LONGEST_OUTLINES:,} pixels of outline")


def _draw(shape: _Shape, size: tuple[int, int]) -> Mask:
    """Have pycocotools draw a shape, after the checks that it leaves to its caller."""
    from pycocotools import mask as coco

    def decode(runs: Any) -> Mask:  # noqa: ANN401 (pycocotools is untyped)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Its own, under NumPy 2.
            return np.asarray(coco.decode(runs))

    drawn = shape.segmentation
    if not shape.is_outlined():
        raise ToolsegError("an annotation is a box, a line or a point, which outlines nothing")
    if not isinstance(drawn, _Runs):
        return decode(coco.merge(coco.frPyObjects(shape.polygons(), *size)))
    if drawn.size != size:
        sizes = ("x".join(map(str, each[::-1])) for each in (drawn.size, size))
        raise ToolsegError("a mask is {}, and its image {}".format(*sizes))
    counts, runs = drawn.counts, {"size": list(size), "counts": drawn.counts}
    if isinstance(counts, list):
        if sum(counts) == size[0] * size[1]:
            return decode(coco.frPyObjects(runs, *size))
    # The last character of a whole number has no continuation bit.
    elif re.fullmatch("[0-o]*[0-O]", counts):
        with suppress(ValueError):
            if coco.encode(mask := decode(runs))["counts"].decode() == counts:
                return mask
    raise ToolsegError("a mask's run lengths do not add up to its size")
