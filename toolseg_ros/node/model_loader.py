"""Compiling a model off the executor's thread, so that masks and diagnostics go on meanwhile."""

from concurrent.futures import Future, ThreadPoolExecutor

from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference.segmenter import Segmenter
from toolseg_ros.models.file import ModelFile
from toolseg_ros.node.settings import Settings
from toolseg_ros.node.tally import one_line


class ModelLoader:
    """Holds the running model, and loads at most one other."""

    def __init__(self) -> None:
        self.model: Segmenter | None = None
        self.path = ""
        """Of the running model, as the parameter gave it."""
        self.failure = ""
        """Why the last model that was asked for is not the running one."""
        self._loading: Future[Segmenter] | None = None
        self._loading_path = ""

    @property
    def activity(self) -> str:
        return f"loading {model_name(self._loading_path)}" if self._loading else ""

    def start(self, settings: Settings) -> None:
        """Begin to load the model of `settings`. A missing or damaged file is refused at once."""
        if self._loading:
            raise ToolsegError(f"still {self.activity}: try again when that is done")
        path = settings.model or None
        try:
            ModelFile.read(path)
        except OSError as error:
            raise ToolsegError(f"cannot read {model_name(settings.model)}: {error}") from error
        thread = ThreadPoolExecutor(1, "loader")
        self._loading = thread.submit(Segmenter.load, path, settings.device, settings.threads)
        self._loading_path, self.failure = settings.model, ""
        thread.shutdown(wait=False)

    def finish(self) -> Segmenter | None:
        """Return a model once, when it has just become the running one, or raise why it did not."""
        if not (self._loading and self._loading.done()):
            return None
        loaded, self._loading = self._loading, None
        if error := loaded.exception():
            self.failure = f"cannot load {model_name(self._loading_path)}: {one_line(error)}"
            raise ToolsegError(self.failure) from error
        self.model, self.path = loaded.result(), self._loading_path
        return self.model


def model_name(path: str) -> str:
    """Name the value of the `model` parameter in a message."""
    return path or "the starter model"
