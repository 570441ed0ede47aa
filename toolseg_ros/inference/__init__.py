"""The Segmenter, its Prediction, and the back ends that run its network."""

from toolseg_ros.inference.backend import Backend, open_backend, resolve_device
from toolseg_ros.inference.prediction import Prediction
from toolseg_ros.inference.preprocessing import Preprocessor
from toolseg_ros.inference.segmenter import Segmenter

Intake = Preprocessor

__all__ = [
    "Backend",
    "Intake",
    "Prediction",
    "Preprocessor",
    "Segmenter",
    "open_backend",
    "resolve_device",
]
