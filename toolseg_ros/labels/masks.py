"""Masks as people save them: which classes an image holds, and which of those are instruments."""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property, reduce
from typing import Any, NamedTuple

import cv2
import numpy as np
from natsort import natsorted
from numpy.typing import NDArray
from PIL import Image, ImageOps

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels.annotation import Annotation, LabelError
from toolseg_ros.stream import MASK_ENCODINGS, Message, Part, open_image, view_pixels

INSTRUMENT, IGNORE = "instrument", "ignore"
PARTS = {part.name.lower(): part for part in Part}

_MEANINGS = {
    **dict.fromkeys([INSTRUMENT, *PARTS], INSTRUMENT),
    **dict.fromkeys([IGNORE, "ignored", "void"], IGNORE),
}
_NUMBERED = re.compile(rf"({'|'.join([INSTRUMENT, *PARTS])})[_ -]?(\d{{1,3}})")
_WHITE = {"255", "65535"}
_MOST_IDS = 64  # Up to this, values are numbers of classes and never shades.
_MOST_THIN_CLASSES = 8
_MASK_SHADES, _SHARE_IN_THEM = 12, 0.8  # A mask is flat, but for soft edges and JPEG's ringing.
_MOST_AREA, _MOST_RIM = 0.65, 0.5  # But for close-ups, instruments cover up to a third of either.
# How far real instruments run along the picture's rim, over the length of their other outline.
_MOST_ALONG_RIM, _MOST_ALONG_RIM_IF_SMALL, _SMALL = 0.6, 1.0, 0.1


class ClassError(LabelError):
    """Only the user can say which classes are instruments."""


class ClassMap(NamedTuple):
    """The classes of one image, each named by its value, such as `6`, or colour, `128,0,0`."""

    numbers: Mask
    """For each pixel, 0 or a place in `names` that counts from 1."""
    names: list[str]

    @property
    def mask(self) -> Mask:
        """All classes together."""
        return np.asarray(cv2.threshold(self.numbers, 0, 255, cv2.THRESH_BINARY)[1])

    @property
    def is_white(self) -> bool:
        """Whether it is white on black, as toolseg writes masks."""
        return _WHITE.issuperset(self.names)

    def paint(self, values: Mapping[str, int]) -> Mask:
        """Give these classes their values, and all others 0. The background's name is `0`."""
        table = np.zeros(256, np.uint8)
        table[: len(self.names) + 1] = [values.get(name, 0) for name in ("0", *self.names)]
        return np.asarray(cv2.LUT(self.numbers, table))


class ClassChoice:
    """Tells which classes are instruments, for the masks of one folder, topic or file."""

    def __init__(
        self,
        chosen: Iterable[str],
        masks: Callable[[], Iterable[ClassMap]] = tuple,
        declared: Callable[[], Iterable[str]] | None = None,
    ) -> None:
        """`chosen` comes from `--class`. `masks` decodes them all, and is slow.

        `declared` lists the classes, for a format that names them apart from its masks.
        """
        self._given = {_as_named(name) for name in chosen}
        self._masks = masks
        self._survey = declared or (lambda: (name for each in masks() for name in each.names))
        self._first: dict[bool, str] = {}

    def instruments(self, present: Collection[str]) -> set[str]:
        """Return those of one mask's classes that are instruments."""
        drawn = {name for name in present if meaning(name) != IGNORE}
        if self._chosen:
            return {name for name in drawn if {name, meaning(name)} & self._chosen}
        meanings = set(map(meaning, drawn))
        # A folder may mix ways to save one class: white, one number and one colour.
        others = {self._first.setdefault("," in name, name) for name in meanings - _WHITE}
        if len(meanings | others) > 1:
            every = natsorted(n for n in {*self._survey(), *drawn} if meaning(n) != IGNORE)
            options = " ".join(f"--class {shlex.quote(name)}" for name in every)
            raise ClassError(f"several classes are drawn: keep the instruments of {options}")
        return drawn

    def annotation(self, found: ClassMap, trusted: bool = False) -> Annotation:
        """Read an image's classes. Unless it is `trusted`, refuse one that looks inverted."""
        names, taken = ["0", *found.names], self._taken(found)
        left_out = {name for name in found.names if meaning(name) == IGNORE}
        # Among class ids, 255 means "ignore". It cannot where it is the only background.
        if (white := _WHITE.intersection(names) - taken) and "," not in "".join(names):
            known = taken | white
            if set(found.names) - known or ("0" not in known and not found.numbers.all()):
                left_out |= white
        mask = found.paint(dict.fromkeys(taken, 255))
        if not (trusted or self._chosen - {"0"}) and self._looks_inverted(mask):
            raise LabelError(
                f"{100 * cv2.countNonZero(mask) // mask.size}% of it is instrument: if it is "
                "inverted, pass --class 0, and if it is right, "
                + " ".join(f"--class {shlex.quote(name)}" for name in natsorted(taken))
            )
        parts = {name: part for name in taken if (part := part_of(name))}
        ids = {name: number for name in taken if (number := id_of(name))}
        layers = parts, dict.fromkeys(left_out, 255), ids
        return Annotation(mask, *(found.paint(values) if values else None for values in layers))

    def _taken(self, found: ClassMap) -> set[str]:
        return self.instruments(found.names) | (self._chosen & {"0"})

    def _looks_inverted(self, mask: Mask) -> bool:
        """A close-up fills the picture too, but leaves only margins, and has usual neighbours."""
        return _fills_picture(mask) and not (_is_margins(~mask) and self._has_usual_masks)

    @cached_property
    def _has_usual_masks(self) -> bool:
        masks = (each.paint(dict.fromkeys(self._taken(each), 255)) for each in self._masks())
        return any(0 < cv2.countNonZero(mask) < mask.size / 2 for mask in masks)

    @cached_property
    def _chosen(self) -> set[str]:
        """The given classes, or none for plain masks: a command may read both kinds."""
        if not self._given or "0" in self._given:
            return self._given
        every = set()
        for name in self._survey():
            if {name, meaning(name)} & self._given:
                return self._given
            every.add(name)
        if every - _WHITE:
            raise ClassError(f"--class {min(self._given)} is none of {', '.join(natsorted(every))}")
        return set()


def decode_classes(source: bytes | Message) -> ClassMap:
    """Decode an image file, an Image or a CompressedImage."""
    return to_classes(*_pixels(source))


def decode_mask(source: bytes | Message) -> Mask:
    """Decode a mask that is known to hold only instruments, such as one of toolseg's own."""
    return decode_classes(source).mask


def decode_layer(name: str, source: bytes | Message) -> Mask:
    """Decode an image of parts, of ids or of the region to ignore."""
    if name == IGNORE:
        return decode_mask(source)
    planes = np.atleast_3d(_pixels(source)[0])[..., :3]
    values = planes[..., 0].astype(np.uint8)
    if not (planes == values[..., None]).all():
        raise LabelError(f"its image of {name} is not of grey levels from 0 to 255")
    if name == "parts" and not np.isin(np.unique(values[values > 0]), list(Part)).all():
        raise LabelError("its parts are not all 85 (shaft), 170 (wrist) or 255 (jaws)")
    return values


def to_classes(array: NDArray[Any], lossy: bool = False) -> ClassMap:
    """Find the classes in a grey or colour image of any depth, with or without alpha.

    Where the values are shades and not classes (`lossy` compression, soft edges, probabilities),
    the brighter half is the one class.
    """
    planes = np.atleast_3d(array)
    if array.ndim not in (2, 3) or planes.shape[2] > 4 or not array.size:
        raise ToolsegError(f"an array of shape {array.shape} is not a mask")
    if planes.dtype.kind == "b":
        planes = planes * np.uint8(255)
    if planes.dtype.kind == "f":
        planes = np.nan_to_num(planes)
        if (planes % 1 > 0).any():
            planes = (planes > (0.5 if planes.max() <= 1 else 127.5)) * np.uint8(255)
    if planes.shape[2] in (2, 4):
        planes = _visible(planes[..., :-1], planes[..., -1])
    channels = np.moveaxis(planes, 2, 0)
    if all(np.array_equal(channel, channels[0]) for channel in channels[1:]):
        planes, channels = planes[..., :1], channels[:1]
    light = reduce(np.maximum, channels)
    marked, peak = light != 0, planes[np.unravel_index(light.argmax(), light.shape)]
    if not marked.any():
        return ClassMap(marked.view(np.uint8), [])
    if not lossy and np.array_equal(reduce(np.logical_and, map(np.equal, channels, peak)), marked):
        return ClassMap(marked.view(np.uint8), [_name(peak)])
    return _classes_or_shades(planes, light, lossy)


def _classes_or_shades(planes: NDArray[Any], light: NDArray[Any], lossy: bool) -> ClassMap:
    codes = reduce(lambda high, low: high << 16 | low, np.moveaxis(planes.astype(np.int64), 2, 0))
    values = np.union1d(codes, [0])
    places = np.searchsorted(values, codes)
    colours = np.zeros((len(values), planes.shape[2]), np.int64)
    colours[places] = planes
    spread = cv2.morphologyEx(places.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3)))
    flat = np.bincount(places[spread == 0], minlength=len(values))
    peak = light.max()
    thin = np.count_nonzero(flat == 0) > _MOST_THIN_CLASSES
    if lossy or len(values) > 256 or (peak > _MOST_IDS and (thin or _has_soft_edges(light))):
        _check_two_tones(light, colours[flat > 0.005 * light.size])
        return ClassMap((light > peak / 2).view(np.uint8), ["255"])
    drawn = values != 0
    numbers = (np.cumsum(drawn) * drawn).astype(np.uint8)[places]
    return ClassMap(numbers, [_name(colour) for colour in colours[drawn]])


def _has_soft_edges(light: NDArray[Any]) -> bool:
    """Tell whether the middle tones only lead from black to the brightest, or ring around them."""
    peak = light.max()
    middle = (light > 0) & (light < peak)
    # No one numbers two classes 254 and 255: that is ringing, in a JPEG saved again as a PNG.
    if middle.any() and peak - light[middle].max() <= 2:
        return True
    near = [cv2.dilate((light == end).view(np.uint8), np.ones((7, 7))) for end in (0, peak)]
    return bool(middle.any() and np.minimum(*near)[middle].mean() > 0.9)


def _check_two_tones(light: NDArray[Any], flat_colours: NDArray[np.int64]) -> None:
    shades = np.unique(light[::2, ::2], return_counts=True)[1]
    if np.sort(shades)[-_MASK_SHADES:].sum() < _SHARE_IN_THEM * shades.sum():
        raise LabelError("it looks like a picture, not a mask")
    alike = abs(flat_colours[:, None] - flat_colours).max(axis=2) <= 2
    if np.count_nonzero(~np.tril(alike, -1).any(axis=1)) > 2:
        raise LabelError(
            "its classes are blurred together: save it as a PNG, and resize it without smoothing"
        )


def _fills_picture(mask: Mask) -> bool:
    return cv2.countNonZero(mask) > _MOST_AREA * mask.size and bool(_rim(mask).mean() > _MOST_RIM)


def _is_margins(region: Mask) -> bool:
    """Tell whether a region lies along the picture's rim, where an instrument would reach in."""
    outline = np.count_nonzero(region > cv2.erode(region, np.ones((3, 3))))
    is_small = cv2.countNonZero(region) < _SMALL * region.size
    most = _MOST_ALONG_RIM_IF_SMALL if is_small else _MOST_ALONG_RIM
    return bool(_rim(region).sum() > most * outline)


def _rim(mask: Mask) -> NDArray[np.bool_]:
    return np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]) > 0


def _visible(colours: NDArray[Any], alpha: NDArray[Any]) -> NDArray[Any]:
    painted = (alpha > alpha.max() / 2)[..., None]
    if not painted.any():  # A blank layer, or a writer that never set alpha.
        return np.zeros_like(colours) if colours.any(axis=2).all() else colours
    both = colours * painted
    is_black_paint = not (painted.all() or both.any())
    return np.asarray(painted * np.uint8(255) if is_black_paint else both)


def _pixels(source: bytes | Message) -> tuple[NDArray[Any], bool]:
    """Return an image's values, which in a palette are its indices, and whether it is lossy."""
    if not isinstance(source, bytes) and hasattr(source, "encoding"):
        pixels = view_pixels(source, MASK_ENCODINGS)
        if source.encoding.startswith(("bgr", "8UC3", "8UC4")):
            pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
        return pixels, False
    with open_image(source if isinstance(source, bytes) else bytes(source.data)) as file:
        image = ImageOps.exif_transpose(file)  # As OpenCV does for pictures.
        by_colour = image.mode == "CMYK" or (image.mode == "P" and _black_is_moved(image))
        pixels = np.asarray(image.convert("RGB") if by_colour else image)
    return pixels, file.format in ("JPEG", "WEBP")


def _black_is_moved(image: Image.Image) -> bool:
    """Tell whether a PNG optimiser has sorted the palette, so that black is not first."""
    colours = np.reshape(image.getpalette() or [0, 0, 0], (-1, 3))
    used = np.flatnonzero(image.histogram()[: len(colours)])
    return bool(colours[0].any() and not colours[used].any(axis=1).all())


def _name(colour: NDArray[Any]) -> str:
    levels = [int(level) for level in colour]
    if levels[0] < 0:
        return IGNORE
    return ",".join(map(str, levels if len(set(levels)) > 1 else levels[:1]))


def _as_named(typed: str) -> str:
    """Spell a value or a colour as `_name` does."""
    levels = [level.strip() for level in typed.split(",")]
    return _name(np.array(levels)) if all(map(str.isdecimal, levels)) else typed


def meaning(name: str) -> str:
    """Return `INSTRUMENT` or `IGNORE` for the classes that are known by name, else the name."""
    return _MEANINGS.get(_without_id(name)[0], name)


def part_of(name: str) -> int:
    """Return the `Part` that a class such as `jaws` or `jaws_2` stands for, or 0."""
    return PARTS.get(_without_id(name)[0], 0)


def id_of(name: str) -> int:
    """Return the id in the name of a class such as `instrument_1` or `jaws_2`, or 0."""
    return _without_id(name)[1]


def _without_id(name: str) -> tuple[str, int]:
    match = _NUMBERED.fullmatch(name.lower())
    return (match[1], int(match[2])) if match and 0 < int(match[2]) < 256 else (name.lower(), 0)
