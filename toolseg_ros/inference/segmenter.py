"""Pictures in, predictions out."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference.backends import Backend, Input, Logits, open_backend
from toolseg_ros.inference.calibrated_arms import Prior
from toolseg_ros.inference.concurrency import Workers
from toolseg_ros.inference.prediction import Output, Prediction
from toolseg_ros.inference.preprocessing import GivenJoints, Prepared, Preprocessor
from toolseg_ros.instruments import ArmNamer, Arms, InstrumentTracker, Projections, without_specks
from toolseg_ros.models import ModelFile, ModelSpec
from toolseg_ros.robot import Calibration
from toolseg_ros.stream import WINDOW, Frame, JointLayout


class _Step(NamedTuple):
    """A picture after the network, and after the stages that change its mask."""

    prepared: Prepared
    given: Input
    output: Output
    projections: Projections | None
    frame: Frame | None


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
        self._tracker = InstrumentTracker()
        self._namer = ArmNamer()
        self._last: _Step | None = None
        self._arms: Arms | None = None
        """Of the last step, once its instruments have been followed."""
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

    def predict(self, rgb: Rgb, joints: GivenJoints = None) -> Prediction:
        """Take the next uint8 (height, width, 3) picture.

        `joints` holds a value for each of `layout.channels`, NaN where absent, or each arm's
        values under its name: `{"PSM3": [...]}`. A picture of a new size starts a new window.
        """
        return self._track(self._run(rgb, joints))

    def predict_frame(self, frame: Frame) -> Prediction:
        """Take a recorded or live frame, starting a new window where it says so."""
        return self._track(self._run(frame.rgb, frame.joints, frame))

    def predict_all(
        self, frames: Iterable[Frame]
    ) -> Generator[tuple[Frame, Prediction], None, None]:
        """Yield each frame with what `predict_frame` gives for it after a reset, but sooner.

        It reads some frames ahead, to batch them on a GPU or to keep every core busy, whatever
        `threads` was.
        """
        with closing(self._run_all(frames)) as steps:
            for frame, step in steps:
                yield frame, self._track(step)

    def step(self, rgb: Rgb, joints: GivenJoints = None) -> Mask:
        """Return only the mask of `predict`, 0 or 255, sooner: it follows no instruments."""
        return self._run(rgb, joints).output.draw_mask()

    def segment(self, frame: Frame) -> Mask:
        """Return only the mask of `predict_frame`."""
        return self._run(frame.rgb, frame.joints, frame).output.draw_mask()

    def segment_all(self, frames: Iterable[Frame]) -> Generator[tuple[Frame, Mask], None, None]:
        """Yield only the masks of `predict_all`, each with its frame."""
        with closing(self._run_all(frames)) as steps:
            for frame, step in steps:
                yield frame, step.output.draw_mask()

    def probability(self) -> Mask:
        """Return the last picture's `Prediction.probability`, as a new array."""
        return self._last_step().output.draw_probability()

    def arms(self) -> Arms:
        """Return the last picture's `Prediction.arms`."""
        if not self._prior:
            raise ToolsegError(
                "arms() needs a calibration: see `toolseg calibrate`, or use `Prediction.tips`"
            )
        step = self._last_step()
        arms = self._arms or self._track(step).arms
        assert arms
        return arms

    def reset(self) -> None:
        """Forget earlier frames and their instruments, as before another recording."""
        self._in_window, self._last = False, None
        self._tracker.reset()

    def share_ids(self, other_eye: "Segmenter") -> None:
        """Give each instrument the same id and arm in both eyes. Call both from one thread."""
        self._tracker.share_ids(other_eye._tracker)
        self._namer.share_names(other_eye._namer)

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

    def _run(self, rgb: Rgb, joints: GivenJoints, frame: Frame | None = None) -> _Step:
        starts_window = not self._in_window or bool(frame and frame.starts_window)
        prepared = self._preprocessor.prepare(rgb, joints, starts_window)
        self._in_window, self._last = False, None  # so that a step which fails ends the window
        given = prepared.for_network(self.spec)
        step = self._correct(prepared, given, self._backend.step(given), frame)
        self._in_window = True
        return step

    def _run_all(self, frames: Iterable[Frame]) -> Generator[tuple[Frame, _Step], None, None]:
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
                yield frame, self._correct(prepared, given, logits, frame)

    def _correct(
        self, prepared: Prepared, given: Input, logits: Logits, frame: Frame | None
    ) -> _Step:
        """Run the stages that change the mask."""
        canvas, plane, projections = prepared.canvas, logits[0], None
        if not np.isfinite(plane).all():
            raise ToolsegError("the model's output is not finite: its weights are unusable")
        if prepared.reset:
            self._tracker.cut()
            self._namer.reset()
        if (cleaned := without_specks(plane)) is not plane:
            plane, logits = cleaned, logits.with_mask(cleaned)
        if prior := self._prior:
            plane = prior.step(canvas, given.frame, prepared.joints, plane, prepared.reset)
            logits, projections = logits.with_mask(plane), prior.projections()
        output = Output(logits, self.spec.outputs, canvas)
        self._last, self._arms = _Step(prepared, given, output, projections, frame), None
        return self._last

    def _track(self, step: _Step) -> Prediction:
        """Run the stages that tell the instruments apart, and name their arms."""
        prepared, given, output, projections, frame = step
        joints, stamp_ns = (frame.arm_joints, frame.stamp_ns) if frame else (prepared.arm_joints, 0)
        if joints is None:
            joints = self.layout.by_arm(prepared.joints)
        tracked = self._tracker.follow(output.planes, given.frame, output.canvas, output)
        instruments, ids, self._arms = self._namer.name(*tracked, projections, joints, stamp_ns)
        return Prediction(instruments, self._arms, output, ids)

    def _last_step(self) -> _Step:
        if self._last is None:
            raise ToolsegError("no picture has been given since the last reset")
        return self._last
