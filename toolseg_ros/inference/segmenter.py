"""Pictures in, predictions out."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference.backends import Backend, Input, Logits, open_backend
from toolseg_ros.inference.calibrated_arms import Prior
from toolseg_ros.inference.concurrency import Workers
from toolseg_ros.inference.prediction import Prediction
from toolseg_ros.inference.preprocessing import Prepared, Preprocessor
from toolseg_ros.instruments import Arms
from toolseg_ros.models import ModelFile, ModelSpec
from toolseg_ros.robot import Calibration
from toolseg_ros.stream import WINDOW, Frame, JointLayout


class Segmenter:
    """Finds the instruments in one stream of pictures, using the last ten of them.

    >>> segmenter = Segmenter.load()
    >>> mask = segmenter.predict(rgb).mask
    """

    def __init__(self, spec: ModelSpec, backend: Backend, prior: Prior | None = None) -> None:
        self.spec = spec
        self.layout = prior.layout if prior else spec.layout
        """The model's joint channels, and after them any others that a calibration needs."""
        self.calibration = prior.calibration if prior else None
        self.device = backend.description
        self.window = WINDOW if prior else backend.window
        """How many frames a prediction needs, its own included."""
        self._backend = backend
        self._prior = prior
        self._preprocessor = Preprocessor(self.layout)
        self._last: Prediction | None = None
        self._in_window = False

    @classmethod
    def load(
        cls,
        model: str | Path | ModelFile | None = None,
        device: str = "auto",
        threads: int | None = None,
        calibration: str | Path | Calibration | None = None,
    ) -> "Segmenter":
        """Load a model file, by default the starter model, ready for its first frame.

        `device` is auto, cpu, cuda or cuda:N. `threads` caps the network's CPU threads: by default
        two, or up to eight cores for the accurate model. With a `calibration` from `toolseg
        calibrate`, the arms' projection corrects the masks, and `Prediction.arms` tells them apart.
        """
        if isinstance(calibration, str | Path):
            calibration = Calibration.read(calibration)
        file = model if isinstance(model, ModelFile) else ModelFile.read(model)
        segmenter = cls(file.spec, open_backend(file, device, threads))
        if segmenter._backend.needs_warm_up:
            segmenter.step(np.full((1080, 1920, 3), 128, np.uint8))
            segmenter.reset()
        return segmenter.calibrated(calibration) if calibration else segmenter

    def predict(self, rgb: Rgb, joints: ArrayLike | None = None) -> Prediction:
        """Take the next uint8 (height, width, 3) picture.

        `joints` holds a value for each of `layout.channels`, NaN where absent. A picture of a
        new size starts a new window.
        """
        prepared = self._preprocessor.prepare(rgb, joints, reset=not self._in_window)
        self.reset()  # so that a step which fails leaves nothing behind
        given = prepared.for_network(self.spec)
        prediction = self._finish(prepared, given, self._backend.step(given))
        self._in_window = True
        return prediction

    def predict_frame(self, frame: Frame) -> Prediction:
        """Take a recorded or live frame, starting a new window where it says so."""
        if frame.starts_window:
            self.reset()
        return self.predict(frame.rgb, frame.joints)

    def predict_all(
        self, frames: Iterable[Frame]
    ) -> Generator[tuple[Frame, Prediction], None, None]:
        """Yield each frame with what `predict_frame` gives for it after a reset, but sooner.

        It reads some frames ahead, to batch them on a GPU or to keep every core busy, whatever
        `threads` was.
        """
        preprocessor = Preprocessor(self.layout)
        waiting: deque[tuple[Frame, Prepared, Input]] = deque()

        def inputs() -> Iterator[Input]:
            prepared = ((f, preprocessor.prepare(f.rgb, f.joints, f.starts_window)) for f in frames)
            for each in workers.lazy_map(lambda x: (*x, x[1].for_network(self.spec)), prepared):
                waiting.append(each)
                yield each[-1]

        self.reset()
        with Workers() as workers:
            for logits in self._backend.step_all(inputs(), workers):
                frame, prepared, given = waiting.popleft()
                yield frame, self._finish(prepared, given, logits)

    def step(self, rgb: Rgb, joints: ArrayLike | None = None) -> Mask:
        """Return only the mask of `predict`, 0 or 255."""
        return self.predict(rgb, joints).draw_mask()

    def segment(self, frame: Frame) -> Mask:
        """Return only the mask of `predict_frame`."""
        return self.predict_frame(frame).draw_mask()

    def segment_all(self, frames: Iterable[Frame]) -> Generator[tuple[Frame, Mask], None, None]:
        """Yield only the masks of `predict_all`, each with its frame."""
        with closing(self.predict_all(frames)) as predictions:
            for frame, prediction in predictions:
                yield frame, prediction.draw_mask()

    def probability(self) -> Mask:
        """Return a copy of the last prediction's `probability`."""
        return self._last_prediction().probability.copy()

    def arms(self) -> Arms:
        """Return the last prediction's `arms`."""
        if self._prior and (arms := self._last_prediction().arms):
            return arms
        raise ToolsegError("telling arms apart needs a calibration: see `toolseg calibrate`")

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

    def why_uncalibrated(self, present: JointLayout) -> str | None:
        """Say why the calibration is of no use with these joints, if there is one and it is."""
        if not self.calibration or self.calibration.arms.keys() & present.arms:
            return None
        arms = " or ".join(self.calibration.arms)
        return f"no joint values for {arms}, so the calibration cannot be used"

    def _finish(self, prepared: Prepared, given: Input, logits: Logits) -> Prediction:
        """Run the stages that follow the network."""
        canvas, arms = prepared.canvas, None
        if prior := self._prior:
            plane = prior.step(canvas, given.frame, prepared.joints, logits[0], prepared.reset)
            logits, arms = logits.with_mask(plane), prior.arms()
        self._last = Prediction(arms, logits, self.spec.outputs, canvas)
        return self._last

    def _last_prediction(self) -> Prediction:
        if self._last is None:
            raise ToolsegError("no picture has been given since the last reset")
        return self._last
