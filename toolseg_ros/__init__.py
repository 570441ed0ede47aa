"""Live instrument masks for the da Vinci Research Kit."""

from typing import TYPE_CHECKING

from toolseg_ros.errors import ToolsegError

if TYPE_CHECKING:
    from toolseg_ros.inference import Instrument, Prediction, Segmenter

__all__ = ["Instrument", "Prediction", "Segmenter", "ToolsegError"]
__version__ = "0.4.0"


def __getattr__(name: str) -> object:
    # Imported on first use, so that `toolseg --help` does not wait for NumPy and OpenCV.
    if name in ("Instrument", "Prediction", "Segmenter"):
        from toolseg_ros import inference

        return getattr(inference, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
