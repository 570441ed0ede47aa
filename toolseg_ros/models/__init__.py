"""The networks, and the file that stores one."""

from toolseg_ros.models.file import PRIOR, STARTER, ModelFile, model_path
from toolseg_ros.models.spec import OUTPUTS, Architecture, ModelSpec, Span, frame_digests

__all__ = [
    "OUTPUTS",
    "PRIOR",
    "STARTER",
    "Architecture",
    "ModelFile",
    "ModelSpec",
    "Span",
    "frame_digests",
    "model_path",
]
