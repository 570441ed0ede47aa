"""The Segmenter, its Prediction, and the back ends that run its network."""

from toolseg_ros.inference.backends import open_backend, resolve_device
from toolseg_ros.inference.concurrency import read_ahead, write_behind
from toolseg_ros.inference.keypoints import Keypoints
from toolseg_ros.inference.prediction import Prediction
from toolseg_ros.inference.preprocessing import Preprocessor
from toolseg_ros.inference.segmenter import Segmenter
from toolseg_ros.instruments import Instrument

__all__ = [
    "Instrument",
    "Keypoints",
    "Prediction",
    "Preprocessor",
    "Segmenter",
    "open_backend",
    "read_ahead",
    "resolve_device",
    "write_behind",
]
