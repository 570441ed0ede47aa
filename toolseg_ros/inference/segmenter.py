"""Pictures in, masks out."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from toolseg_ros.arrays import Floats, Mask, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference.backend import Backend, Input, open_backend
from toolseg_ros.inference.intake import Intake, Taken
from toolseg_ros.inference.prior import Prior
from toolseg_ros.inference.workers import Workers
from toolseg_ros.instruments import Arms
from toolseg_ros.models import ModelFile, ModelSpec
from toolseg_ros.robot import Calibration
from toolseg_ros.stream import Canvas, Frame, to_probability


class Segmenter:
    """Masks the instruments in one stream of pictures, using the last ten of them.

    >>> segmenter = Segmenter.load()
    >>> mask = segmenter.step(rgb)
    """

    def __init__(self, spec: ModelSpec, backend: Backend, prior: Prior | None = None) -> None:
        self.spec = spec
        self.layout = prior.layout if prior else spec.layout
        """The model's joint channels, and after them any others that a calibration needs."""
        self.calibration = prior.calibration if prior else None
        self.device = backend.description
        self._backend = backend
        self._prior = prior
        self._intake = Intake(self.layout)
        self._last: tuple[Canvas, Floats | None] | None = None
        self._in_window = False

    @classmethod
    def load(
        cls,
        model: str | Path | None = None,
        device: str = "auto",
        threads: int = 2,
        calibration: str | Path | Calibration | None = None,
    ) -> "Segmenter":
        """Load a model file, by default the starter model, ready for its first frame.

        `device` is auto, cpu, cuda or cuda:N. `threads` caps the network's CPU threads. With a
        `calibration` from `toolseg calibrate`, the arms' projection mends the masks, and `arms`
        tells them apart.
        """
        if isinstance(calibration, str | Path):
            calibration = Calibration.read(calibration)
        file = ModelFile.read(model)
        segmenter = cls(file.spec, open_backend(file, device, threads))
        segmenter.step(np.full((1080, 1920, 3), 128, np.uint8))  # the first run allocates
        segmenter.reset()
        return segmenter.calibrated(calibration) if calibration else segmenter

    def step(self, rgb: Rgb, joints: ArrayLike | None = None) -> Mask:
        """Return the mask, 0 or 255, for the next uint8 (height, width, 3) picture.

        `joints` holds a value for each of `layout.channels`, NaN where absent. A picture of a
        new size starts a new window.
        """
        taken = self._intake.take(rgb, joints, reset=not self._in_window)
        self.reset()  # so that a step which fails leaves nothing behind
        given = taken.for_network(self.spec)
        self._backend.step(*given)
        mask = self._finish(taken, given.frame, None)
        self._in_window = True
        return mask

    def segment(self, frame: Frame) -> Mask:
        """Step through a recorded or live frame, starting a new window where it says so."""
        if frame.starts_window:
            self.reset()
        return self.step(frame.rgb, frame.joints)

    def segment_all(self, frames: Iterable[Frame]) -> Generator[tuple[Frame, Mask], None, None]:
        """Yield each frame with its mask, as `segment` gives it after a reset, but sooner.

        It reads some frames ahead, to batch them on a GPU or to keep every core busy, whatever
        `threads` was. `arms` and `probability` describe the frame last yielded.
        """
        intake = Intake(self.layout)
        waiting: deque[tuple[Frame, Taken, Input]] = deque()

        def inputs() -> Iterator[Input]:
            taken = ((f, intake.take(f.rgb, f.joints, f.starts_window)) for f in frames)
            for each in workers.lazy_map(lambda x: (*x, x[1].for_network(self.spec)), taken):
                waiting.append(each)
                yield each[-1]

        self.reset()
        with Workers() as workers:
            for logits in self._backend.step_all(inputs(), workers):
                frame, taken, given = waiting.popleft()
                yield frame, self._finish(taken, given.frame, logits)

    def probability(self) -> Mask:
        """Return the last step's probability of instrument for each pixel, 0 to 255."""
        canvas, logits = self._last_step()
        return to_probability(self._backend.draw(canvas, binary=False, logits=logits))

    def arms(self) -> Arms:
        """Return what the last step made of the calibrated arms. Later steps do not change it."""
        if not self._prior:
            raise ToolsegError("telling arms apart needs a calibration: see `toolseg calibrate`")
        self._last_step()
        return self._prior.arms()

    def reset(self) -> None:
        """Forget earlier frames, as after a cut."""
        self._in_window, self._last = False, None

    def twin(self) -> "Segmenter":
        """Make a segmenter for another stream from this camera, without loading again."""
        return Segmenter(self.spec, self._backend.twin(), self._prior and self._prior.twin())

    def calibrated(self, calibration: Calibration | None, strict: bool = True) -> "Segmenter":
        """Make a twin with another calibration or none, as the other eye needs.

        A picture of another shape than the calibrated one is refused if `strict`. Otherwise it is
        masked without the arms, and `Arms.warnings` says why.
        """
        prior = Prior(calibration, self.spec.layout, strict) if calibration else None
        return Segmenter(self.spec, self._backend.twin(), prior)

    def _finish(self, taken: Taken, small: Rgb, logits: Floats | None) -> Mask:
        """Mend and enlarge a step's logits. None stands for those that the back end still holds."""
        if self._prior:
            own = self._backend.logits() if logits is None else logits
            logits = self._prior.step(taken.canvas, small, taken.joints, own, taken.reset)
        mask = self._backend.draw(taken.canvas, binary=True, logits=logits)
        if not np.isfinite(self._backend.logits() if logits is None else logits).all():
            raise ToolsegError("the model's output is not finite: its weights are unusable")
        self._last = taken.canvas, logits
        return mask

    def _last_step(self) -> tuple[Canvas, Floats | None]:
        if self._last is None:
            raise ToolsegError("no picture has been given since the last reset")
        return self._last
