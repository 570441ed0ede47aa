"""The Segmenter and the back ends that run its network."""

from toolseg_ros.inference.backend import Backend, open_backend, resolve_device
from toolseg_ros.inference.intake import Intake
from toolseg_ros.inference.segmenter import Segmenter

__all__ = ["Backend", "Intake", "Segmenter", "open_backend", "resolve_device"]
