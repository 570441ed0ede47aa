"""What every back end takes and gives."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from toolseg_ros.arrays import Floats, Joints, Mask, Rgb
from toolseg_ros.inference.concurrency import Workers
from toolseg_ros.stream import Canvas, write_levels, write_mask


class Input(NamedTuple):
    """What the network takes for one frame."""

    frame: Rgb
    """Of the network's input size."""
    joints: Joints
    reset: bool


class Logits:
    """One frame's logits, a plane for each output with the mask's first. They never change."""

    def __init__(self, planes: Iterable[Floats]) -> None:
        self._planes = list(planes)

    def __getitem__(self, output: int) -> Floats:
        return self._planes[output]

    def with_mask(self, plane: Floats) -> "Logits":
        """Put another plane in the place of the mask's."""
        return Logits([plane, *self._planes[1:]])

    def draw(self, canvas: Canvas, binary: bool) -> Mask:
        """Enlarge the mask's plane into a new image, as `write_mask` or `write_levels` does."""
        image = np.zeros(canvas.shape, np.uint8)
        (write_mask if binary else write_levels)(self[0], image[canvas.picture])
        return image


class Backend(Protocol):
    """A network that is ready to run, with the state of one stream."""

    description: str
    window: int
    """How many frames a step depends on, its own included."""
    needs_warm_up: bool
    """Whether the first step is far slower than the rest, so that loading should take it."""

    def step(self, given: Input) -> Logits:
        """Take the next frame. A GPU may still be at work on return."""

    def step_all(self, inputs: Iterable[Input], workers: Workers) -> Iterator[Logits]:
        """Run a stream of its own, whose frames need not wait for each other."""

    def twin(self) -> "Backend":
        """Share the network with another stream, which must begin with a reset."""
