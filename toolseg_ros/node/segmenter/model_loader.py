"""Compiling a model off the executor's thread, so that masks and diagnostics go on meanwhile."""

from concurrent.futures import Future, ThreadPoolExecutor

from toolseg_ros.errors import ToolsegError, one_line
from toolseg_ros.inference import Segmenter
from toolseg_ros.models import ModelFile
from toolseg_ros.node.segmenter.settings import Settings
from toolseg_ros.robot import Calibration

FILES = ("model", "calibration")
"""The settings that name what is loaded."""


class ModelLoader:
    """Holds the running model, and loads at most one other."""

    def __init__(self) -> None:
        self.model: Segmenter | None = None
        self.settings = Settings()
        """Those that the running model and its calibration were loaded from."""
        self.failure = ""
        """Why the last model that was asked for is not the running one."""
        self._loading: Future[Segmenter] | None = None
        self._wanted = Settings()

    @property
    def name(self) -> str:
        return _model_name(self.settings)

    @property
    def activity(self) -> str:
        return f"loading {_model_name(self._wanted)}" if self._loading else ""

    def start(self, settings: Settings) -> None:
        """Begin to load a model and its calibration. A missing or damaged file is refused now."""
        if self._loading:
            raise ToolsegError(f"still {self.activity}: try again when that is done")
        try:
            file = ModelFile.read(settings.model or None)
        except OSError as error:
            raise ToolsegError(f"cannot read {_model_name(settings)}: {error}") from error
        calibration = Calibration.read(settings.calibration) if settings.calibration else None
        thread = ThreadPoolExecutor(1, "loader")
        self._loading = thread.submit(_load, file, settings, calibration)
        self._wanted, self.failure = settings, ""
        thread.shutdown(wait=False)

    def finish(self) -> Segmenter | None:
        """Return a model once, when it has just become the running one, or raise why it did not."""
        if not (self._loading and self._loading.done()):
            return None
        loaded, self._loading = self._loading, None
        if error := loaded.exception():
            self.failure = f"cannot load {_model_name(self._wanted)}: {one_line(error)}"
            raise ToolsegError(self.failure) from error
        self.model, self.settings = loaded.result(), self._wanted
        return self.model


def _load(file: ModelFile, settings: Settings, calibration: Calibration | None) -> Segmenter:
    model = Segmenter.load(file, settings.device, settings.threads)
    # Masks must go on even if the camera is not the one that was calibrated.
    return model.calibrated(calibration, strict=False) if calibration else model


def _model_name(settings: Settings) -> str:
    return settings.model or "the starter model"
