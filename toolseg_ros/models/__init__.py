"""The networks, and the file that stores one."""

from toolseg_ros.models.file import PRIOR, STARTER, ModelFile
from toolseg_ros.models.spec import Architecture, ModelSpec, Span

__all__ = ["PRIOR", "STARTER", "Architecture", "ModelFile", "ModelSpec", "Span"]
