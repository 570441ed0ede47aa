"""COCO instances: polygons, and run lengths as a list or as a string."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Annotated

import cv2
import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.formats.bundle import Bundle
from toolseg_ros.labelling.formats.exchange import (
    INSTRUMENT,
    Annotation,
    Delivery,
    Incoming,
    Outgoing,
    write_file,
    write_picture,
)
from toolseg_ros.labels import Label, Origin
from toolseg_ros.stream import MAX_SIDE, check_size
from toolseg_ros.validation import describe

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
    counts: list[NonNegativeInt] | str


class _Shape(BaseModel):
    image_id: int | str
    category_id: int | str
    segmentation: _Runs | list[list[_Coordinate]] | None = None
    score: float | None = None


class _Document(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Shape] = []


def write_coco(folder: Path, frames: Iterable[Outgoing]) -> None:
    """Write each mask as CVAT does: one crowd of run lengths, which keeps its holes."""
    images, shapes = [], []
    for number, (name, rgb, mask, _) in enumerate(frames, 1):
        write_picture(folder / "images" / "default" / f"{name}.png", rgb)
        height, width = mask.shape
        images.append({"id": number, "file_name": f"{name}.png", "width": width, "height": height})
        if mask.any():
            shapes.append({"id": number, "image_id": number, "category_id": 1, **_crowd(mask)})
    categories = [{"id": 1, "name": INSTRUMENT, "supercategory": ""}]
    document = {"info": {}, "licenses": [], "categories": categories, "images": images}
    text = json.dumps({**document, "annotations": shapes})
    write_file(folder / "annotations" / "instances_default.json", text.encode())


def read_coco(bundle: Bundle, files: list[PurePosixPath]) -> Delivery:
    """Read each file's images, with all the shapes of each, crowds too."""
    if find_spec("pycocotools") is None:
        raise ToolsegError("reading COCO needs the `label` extra: pip install pycocotools")
    classes, items = [], []
    for file in files:
        try:
            document = _Document.model_validate_json(bundle.text(file))
        except ValidationError as error:
            first = "; ".join(describe(error).split("; ")[:2])
            raise ToolsegError(f"{file} is not a COCO file of instances ({first})") from None
        names = {category.id: category.name for category in document.categories}
        classes += [name for name in names.values() if name not in classes]
        shapes = _shapes_by_image(document, file)
        items += [
            Incoming(image.file_name, partial(_read, image, shapes[image.id], names))
            for image in document.images
        ]
    return Delivery("coco", classes, items)


def _crowd(mask: Mask) -> dict[str, object]:
    edges = np.flatnonzero(np.diff(mask.ravel("F") > 0, prepend=False))
    counts = np.diff([0, *edges, mask.size]).tolist()
    return {
        "segmentation": {"counts": counts, "size": mask.shape},
        "area": cv2.countNonZero(mask),
        "bbox": cv2.boundingRect(mask),
        "iscrowd": 1,
    }


def _shapes_by_image(document: _Document, file: PurePosixPath) -> dict[int | str, list[_Shape]]:
    images = {image.id for image in document.images}
    categories = {category.id for category in document.categories}
    if len(images) < len(document.images):
        raise ToolsegError(f"{file} gives two images the same id")
    shapes = defaultdict(list)
    for shape in document.annotations:
        if shape.image_id not in images or shape.category_id not in categories:
            raise ToolsegError(
                f"{file} has an annotation of image {shape.image_id} and category "
                f"{shape.category_id}, but does not list both"
            )
        shapes[shape.image_id].append(shape)
    return shapes


def _read(image: _Image, shapes: list[_Shape], names: dict[int | str, str]) -> Annotation:
    from toolseg_ros.labelling.formats.coco_shapes import draw_polygons, draw_runs

    masks: dict[str, Mask] = {}
    for shape in shapes:
        check_size(image.width, image.height)
        drawn, size = shape.segmentation, (image.height, image.width)
        if isinstance(drawn, _Runs):
            mask = draw_runs(drawn.counts, drawn.size, size)
        else:
            mask = draw_polygons(drawn or [], size)
        name = names[shape.category_id]
        masks[name] = masks[name] | mask if name in masks else mask
    # Only a model gives a score.
    predicted = shapes and all(shape.score is not None for shape in shapes)
    return Annotation(masks, Label(Origin.MODEL, "coco") if predicted else None)
