"""The grid on which arms and logits meet."""

from toolseg_ros.arrays import Doubles, Size
from toolseg_ros.robot import Lens, Raster
from toolseg_ros.stream import Canvas

GRID: Size = (144, 112)
"""The size at which the prior works, whatever the picture's and the model's."""


class View(Raster):
    """The picture on a canvas, stretched to the grid."""

    def __init__(self, lens: Lens, canvas: Canvas) -> None:
        """Refuse a canvas of another shape than the lens was calibrated for."""
        rows, columns = canvas.picture
        self.canvas = canvas
        self._crop = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
        super().__init__(
            lens.scaled((canvas.shape[1], canvas.shape[0])).resampled(GRID, self._crop)
        )

    def in_frame(self, point: Doubles) -> tuple[float, float] | None:
        """Return where a point (3,) is in the whole frame, or None if the picture lacks it."""
        if (on_grid := self.pixel(point)) is None:
            return None
        (x, y), (left, top, width, height) = on_grid, self._crop
        return left + (x + 0.5) * width / GRID[0] - 0.5, top + (y + 0.5) * height / GRID[1] - 0.5
