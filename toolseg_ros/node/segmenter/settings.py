"""The node's parameters, each declared once."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from toolseg_ros.errors import ToolsegError

Stereo: TypeAlias = Literal["auto", "none", "topics", "side_by_side"]


class Settings(BaseModel):
    """A frozen field is read at start only. The others may be set while the node runs."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    model: str = Field(
        default="",
        description="A model file, or accurate, which is slow. Empty means the starter model.",
    )
    calibration: str = Field(
        default="", description="A file from toolseg calibrate, for the left eye. Empty means none."
    )
    device: str = Field(
        default="auto",
        frozen=True,
        description="auto, cpu, cuda or cuda:N. auto takes CUDA where present.",
    )
    threads: int = Field(
        default=2, ge=1, le=64, frozen=True, description="CPU threads for the network and OpenCV."
    )
    stereo: Stereo = Field(
        default="auto",
        frozen=True,
        description="Where the right eye is. auto masks a side-by-side picture half by half.",
    )
    video_delay: float = Field(
        default=0.0, ge=0, le=1, description="Seconds by which a picture is older than its stamp."
    )
    reliability: Literal["auto", "reliable", "best_effort"] = Field(
        default="auto", description="Of the camera subscription. auto matches the publisher."
    )

    def updated(self, values: Mapping[str, object]) -> "Settings":
        """Return these settings with `values` in place, or raise an error that names the fault."""
        known = Settings.model_fields
        for name in values:
            if name not in known:
                raise ToolsegError(f"unknown parameter {name}: choose from {', '.join(known)}")
        try:
            return Settings.model_validate({**self.model_dump(), **values})
        except ValidationError as error:
            fault = error.errors()[0]
            raise ToolsegError(
                f"parameter {fault['loc'][0]} cannot be {fault['input']!r}: {fault['msg']}"
            ) from error


def allowed_values(name: str) -> str:
    """Say in a few words what a parameter accepts."""
    schema = Settings.model_json_schema()["properties"][name]
    if "enum" in schema:
        return ", ".join(schema["enum"])
    if "minimum" in schema:
        return f"{schema['minimum']} to {schema['maximum']}"
    return "text"
