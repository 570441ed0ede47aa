"""Pictures in, masks out."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from toolseg_ros.arrays import Floats, Joints, Mask, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference.arms.prior import Prior
from toolseg_ros.inference.arms.report import Arms
from toolseg_ros.inference.backend import Backend, Canvas, open_backend
from toolseg_ros.models.file import ModelFile
from toolseg_ros.models.spec import ModelSpec
from toolseg_ros.robot.calibration import Calibration
from toolseg_ros.stream.borders import PictureFinder
from toolseg_ros.stream.frame import Frame
from toolseg_ros.stream.images import check_size
from toolseg_ros.stream.preprocess import shrink, to_probability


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
        self._mended: Floats | None = None  # the last step's logits, if the prior changed them
        self._finder = PictureFinder()
        self._canvas = Canvas((), np.s_[:, :])  # the last step's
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
        _check_picture(rgb)
        vector = self._joint_vector(joints)
        fresh = not self._in_window or rgb.shape[:2] != self._canvas.shape
        if fresh:
            self._finder.reset()
        self._in_window = False  # so that a step which fails leaves nothing behind
        box = self._finder.find(rgb)
        self._canvas = Canvas(rgb.shape[:2], np.s_[box.top : box.bottom, box.left : box.right])
        small = shrink(rgb[self._canvas.picture], self.spec.architecture.size)
        self._backend.step(small, vector[: len(self.spec.channels)], fresh)
        if self._prior:
            logits = self._backend.logits()
            self._mended = self._prior.step(self._canvas, small, vector, logits, fresh)
        mask = self._backend.draw(self._canvas, binary=True, logits=self._mended)
        if not np.isfinite(self._backend.logits()).all():
            raise ToolsegError("the model's output is not finite: its weights are unusable")
        self._in_window = True
        return mask

    def segment(self, frame: Frame) -> Mask:
        """Step through a recorded or live frame, starting a new window where it says so."""
        if frame.starts_window:
            self.reset()
        return self.step(frame.rgb, frame.joints)

    def probability(self) -> Mask:
        """Return the last step's probability of instrument for each pixel, 0 to 255."""
        self._check_stepped()
        return to_probability(self._backend.draw(self._canvas, binary=False, logits=self._mended))

    def arms(self) -> Arms:
        """Return what the last step made of the calibrated arms. Later steps do not change it."""
        if not self._prior:
            raise ToolsegError("telling arms apart needs a calibration: see `toolseg calibrate`")
        self._check_stepped()
        return self._prior.arms()

    def reset(self) -> None:
        """Forget earlier frames, as after a cut."""
        self._in_window = False

    def twin(self) -> "Segmenter":
        """Make a segmenter for another stream from this camera, without loading again."""
        return Segmenter(self.spec, self._backend.twin(), self._prior and self._prior.twin())

    def calibrated(self, calibration: Calibration | None, strict: bool = True) -> "Segmenter":
        """Make a twin with another calibration or none, as the other eye needs.

        A picture of another shape than the calibrated one is refused if `strict`. Otherwise it is
        masked without the arms, and `Arms.warnings` says why.
        """
        prior = calibration and Prior(calibration, self.spec.layout, strict)
        return Segmenter(self.spec, self._backend.twin(), prior)

    def _check_stepped(self) -> None:
        if not self._in_window:
            raise ToolsegError("no picture has been given since the last reset")

    def _joint_vector(self, joints: ArrayLike | None) -> Joints:
        if joints is None:
            return np.full(len(self.layout), np.nan, np.float32)
        vector = np.asarray(joints, np.float32)
        if vector.shape != (len(self.layout),):
            raise ToolsegError(
                f"joints has shape {vector.shape}, but this model takes {len(self.layout)} "
                f"values: {', '.join(self.layout.channels)}"
            )
        return vector


def _check_picture(rgb: object) -> None:
    if not isinstance(rgb, np.ndarray):
        raise ToolsegError(f"a picture must be a NumPy array, not {type(rgb).__name__}")
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
        raise ToolsegError(
            f"a picture must be uint8 of shape (height, width, 3), not {rgb.dtype} of {rgb.shape}"
        )
    check_size(rgb.shape[1], rgb.shape[0])
