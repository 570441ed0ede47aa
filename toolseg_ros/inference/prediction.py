"""What a model made of one picture."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Floats, Mask, Rgb
from toolseg_ros.inference.backends import Logits
from toolseg_ros.instruments import (
    COLOURS,
    NO_ARM,
    Arms,
    IdImage,
    Instrument,
    Point,
    draw_arms,
    likeliest_parts,
    paint_mask,
)
from toolseg_ros.stream import PALETTE, Canvas, dot, mark, tint, to_probability

_PARTS_DETAIL = 400  # Pixels a side. No model places a border between parts more finely.
_NO_INSTRUMENT = (160, 160, 160)

Array = TypeVar("Array", bound=NDArray[Any])


@dataclass(frozen=True, eq=False)
class Output:
    """One picture's logits, with all that is needed to draw them at its size."""

    logits: Logits
    names: tuple[str, ...]
    canvas: Canvas

    @cached_property
    def planes(self) -> dict[str, Floats]:
        """Each output's logits by its name."""
        return {name: self.logits[index] for index, name in enumerate(self.names)}

    @cached_property
    def mask(self) -> Mask:
        """Drawn once for the prediction and its instruments."""
        return _read_only(self.draw_mask())

    def draw_mask(self) -> Mask:
        """Return the mask as a new array."""
        return self.logits.draw(self.canvas, binary=True)

    def draw_probability(self) -> Mask:
        """Return the probability as a new array."""
        return to_probability(self.logits.draw(self.canvas, binary=False))


@dataclass(frozen=True, eq=False)
class Prediction:
    """One picture's result. Later pictures do not change it, and any thread may read it.

    Each image is uint8 at the picture's size. It is made when first read, and is read-only.
    """

    instruments: tuple[Instrument, ...]
    """Those in view, in order of id."""
    arms: Arms | None
    """The calibrated arms, or None without a calibration."""
    _output: Output = field(repr=False)
    _ids: IdImage = field(repr=False)

    @property
    def mask(self) -> Mask:
        """255 on an instrument, and 0 elsewhere."""
        return self._output.mask

    @property
    def instruments_image(self) -> Mask:
        """The id of each pixel's instrument, or 0."""
        return self._ids.image

    @cached_property
    def probability(self) -> Mask:
        """The probability of instrument, 0 to 255. It is over 127 just where the mask is set."""
        return _read_only(self._output.draw_probability())

    @cached_property
    def parts(self) -> Mask | None:
        """85 on a shaft, 170 on a wrist and 255 on jaws. None for a model that has no parts."""
        planes, canvas = self._output.planes, self._output.canvas
        if "jaws" not in planes:
            return None
        height, width = (min(side, _PARTS_DETAIL) for side in self.mask[canvas.picture].shape)
        return paint_mask(self.mask, likeliest_parts(planes, (width, height)), canvas)

    @cached_property
    def arms_image(self) -> Mask:
        """The mask in a grey level for each instrument's arm."""
        if self.arms:
            return _read_only(self.arms.image(self.mask))
        return _read_only(draw_arms(self._ids, self.instruments, self.mask))

    @property
    def tips(self) -> dict[str, Point]:
        """The tip of each arm that has a name. A calibration adds hidden ones."""
        seen = {each.arm: each.tip for each in self.instruments if each.arm and each.tip}
        return seen | (self.arms.tips if self.arms else {})

    @cached_property
    def logits(self) -> Floats:
        """(outputs, h, w) at the network's own size, over the picture inside its black bars."""
        return _read_only(np.stack(list(self._output.planes.values())))

    def draw_mask(self) -> Mask:
        """Return the mask as a new array, which the caller may change."""
        return self._output.draw_mask()

    def overlay(self, rgb: Rgb) -> Rgb:
        """Return a copy of the picture with each instrument in its colour, and its tip named."""
        overlay = rgb.copy()
        colours = [
            COLOURS[each.arm or NO_ARM] if self.arms else PALETTE[(each.id - 1) % len(PALETTE)]
            for each in self.instruments
        ]
        tint(overlay, self.mask * (self.instruments_image == 0), _NO_INSTRUMENT)
        for each, colour in zip(self.instruments, colours, strict=True):
            tint(overlay, each.mask, colour)
        for each, colour in zip(self.instruments, colours, strict=True):
            for end in filter(None, each.jaws):
                dot(overlay, end, colour)
            if each.tip:
                mark(overlay, each.tip, each.arm or str(each.id), colour)
            elif each.hidden_tip:
                mark(overlay, each.hidden_tip, f"{each.arm} (hidden)", colour)
        return overlay


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array
