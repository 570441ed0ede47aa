"""What propagation asks of a model that follows masks through video."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias, TypeVar

from toolseg_ros.arrays import Floats, Mask, Rgb

Features = TypeVar("Features")

Point: TypeAlias = tuple[float, float, bool]
"""x and y as shares of the picture's width and height, and whether it is on the instrument."""

Pass: TypeAlias = Callable[[Features], Floats]
"""Each call follows the instruments one picture further, and returns their logits."""


class Tracker(Protocol[Features]):
    """Logits cover the whole picture, at a size of the tracker's own; over 0 is instrument."""

    def encode(self, rgb: Rgb) -> Features:
        """Do all the work on a picture that no mask has a part in."""

    def outline(self, features: Features, points: Sequence[Point]) -> Floats:
        """Return the logits of the one instrument that the points show."""

    def follow(self, features: Features, mask: Mask) -> Pass[Features]:
        """Start a pass at a mask."""
