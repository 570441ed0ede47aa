"""What a model made of one picture."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Floats, Mask, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference.backends import Logits
from toolseg_ros.instruments import LEVELS, NO_ARM, Arms
from toolseg_ros.stream import Canvas, Part, draw_overlay, to_probability

_PARTS = ("shaft", "wrist", "jaws")

Array = TypeVar("Array", bound=NDArray[Any])


@dataclass(frozen=True, eq=False)
class Prediction:
    """One picture's result. Later pictures do not change it, and any thread may read it.

    Each image is uint8 at the picture's size. It is made when first read, and is read-only.
    """

    arms: Arms | None
    """The calibrated arms, or None without a calibration."""
    _logits: Logits = field(repr=False)
    _outputs: tuple[str, ...] = field(repr=False)
    _canvas: Canvas = field(repr=False)

    @cached_property
    def mask(self) -> Mask:
        """255 on an instrument, and 0 elsewhere."""
        return _read_only(self.draw_mask())

    @cached_property
    def probability(self) -> Mask:
        """The probability of instrument, 0 to 255. It is over 127 just where the mask is set."""
        return _read_only(to_probability(self._draw(self._logits, binary=False)))

    @cached_property
    def parts(self) -> Mask | None:
        """85 on a shaft, 170 on a wrist and 255 on jaws. None for a model that has no parts."""
        if not set(_PARTS) <= set(self._outputs):
            return None
        shaft, wrist, jaws = (self._logits[self._outputs.index(name)] for name in _PARTS)

        def beats(first: Floats, second: Floats) -> Mask:
            # Enlarging differences as bytes is far quicker than an argmax of enlarged floats.
            return self._draw(self._logits.with_mask(first - second), binary=True)

        parts = beats(wrist, shaft) & np.uint8(Part.WRIST - Part.SHAFT)
        parts += np.uint8(Part.SHAFT)
        parts |= beats(jaws, shaft) & beats(jaws, wrist)  # Jaws are 255, as a mask is.
        return _read_only(parts & self.mask)

    @cached_property
    def arms_image(self) -> Mask | None:
        """The mask in a grey level for each arm, or None without a calibration."""
        return _read_only(self.arms.image(self.mask)) if self.arms else None

    @cached_property
    def logits(self) -> Floats:
        """(outputs, h, w) at the network's own size, over the picture inside its black bars."""
        return _read_only(np.stack([self._logits[index] for index in range(len(self._outputs))]))

    def draw_mask(self) -> Mask:
        """Return the mask as a new array, which the caller may change."""
        return self._draw(self._logits, binary=True)

    def draw_arms(self) -> Mask:
        """Return `arms_image`. For an eye with no calibration, no instrument belongs to an arm."""
        return self.mask & np.uint8(LEVELS[NO_ARM]) if self.arms_image is None else self.arms_image

    def overlay(self, rgb: Rgb) -> Rgb:
        """Return a copy of the picture with the instruments tinted, and any arms named."""
        if self.arms and self.arms_image is not None:
            return self.arms.overlay(rgb, self.arms_image)
        return draw_overlay(rgb, self.mask)

    def _draw(self, logits: Logits, binary: bool) -> Mask:
        image = logits.draw(self._canvas, binary)
        # Checked afterwards, so that a GPU is given the drawing before it is waited for.
        if not np.isfinite(logits[0]).all():
            raise ToolsegError("the model's output is not finite: its weights are unusable")
        return image


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array
