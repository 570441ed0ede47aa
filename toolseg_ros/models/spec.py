"""Everything about a model except its weights."""

from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field, JsonValue, model_validator

from toolseg_ros.cache import digest_bytes
from toolseg_ros.stream import DEFAULT_LAYOUT, WINDOW, Frame, JointLayout
from toolseg_ros.validation import Settings

Side = Annotated[int, Field(ge=32, le=2048, multiple_of=32)]
Width = Annotated[int, Field(ge=1, le=1024)]
Span = Annotated[int, Field(ge=1, le=WINDOW)]
Output = Literal["mask", "shaft", "wrist", "jaws", "seam"]

OUTPUTS: tuple[Output, ...] = get_args(Output)
"""The logits' channels. A model has the first one, the first four, or all.

The three parts compete in a softmax, and count only inside the mask. `seam` marks where one
instrument touches or crosses another.
"""


MOST_FEATURES = 1 << 27
"""Values in one level of a network, over a window. The paper's largest has a tenth as many."""


class Architecture(Settings):
    """The shape of a network."""

    network: Literal["live", "accurate", "unet3d", "ternaus"] = "live"
    size: tuple[Side, Side] = (288, 224)
    """Width and height of the network's input."""
    outputs: tuple[Output, ...] = ("mask",)
    widths: tuple[Width, ...] = Field(default=(24, 32, 56, 80), min_length=2, max_length=6)
    """Channels at each level, finest first."""
    encoder: str = Field(default="mobilenetv3_large_100.ra_in1k", pattern=r"^[\w.]+$")
    """`live` only: a timm model. The pattern keeps out names that timm would fetch."""
    spans: tuple[Span, ...] = (2, 3, 5, 10)
    """`live` only: the frames that each level looks at. 1 leaves out its temporal layer."""
    detail: int = Field(default=0, ge=0, le=64)
    """`live` only: channels of a last stage that sharpens the logits. 0 leaves it out."""
    image_cpc: bool = True
    kinematic_cpc: bool = True
    fusion: Literal["convolution", "average"] = "convolution"

    @model_validator(mode="after")
    def _check_levels(self) -> "Architecture":
        if self.outputs not in (OUTPUTS[:1], OUTPUTS[:4], OUTPUTS):
            raise ValueError(f"outputs are the first one, four or five of {', '.join(OUTPUTS)}")
        if self.network == "live" and not len(self.widths) == len(self.spans) == 4:
            raise ValueError("the live network needs four widths and four spans")
        if self.network == "accurate" and (self.image_cpc or self.kinematic_cpc):
            raise ValueError("the accurate network sees one frame, so it takes no CPC encoder")
        if self.network == "accurate" and len(self.widths) != 4:
            raise ValueError("the accurate network needs four widths")
        if self.network == "ternaus" and len(self.widths) != 5:
            raise ValueError("the ternaus network needs five widths")
        pixels = WINDOW * self.size[0] * self.size[1]
        if max(width * pixels >> 2 * i for i, width in enumerate(self.widths)) > MOST_FEATURES:
            raise ValueError("the network is too large: lower its size or its widths")
        return self


class ModelSpec(Settings):
    """What a model file says about its weights."""

    architecture: Architecture = Architecture()
    channels: tuple[str, ...] = Field(default=DEFAULT_LAYOUT.channels, min_length=1)
    partner: Architecture | None = None
    """A second network, whose logits are averaged with the first's. The two err differently."""
    trained_on: tuple[str, ...] = Field(default=(), repr=False)
    """The `frame_digests` of the labelled frames that it learnt from."""
    provenance: dict[str, JsonValue] = Field(default_factory=dict)
    """How the weights were trained. For people to read: nothing depends on it."""

    @property
    def outputs(self) -> tuple[Output, ...]:
        """The names of the logits' channels. The mask is first."""
        return self.architecture.outputs

    @property
    def layout(self) -> JointLayout:
        return JointLayout(self.channels)

    def was_trained_on(self, frame: Frame) -> bool:
        """Tell whether the model has learnt from this picture, or from this very label."""
        return any(digest in self.trained_on for digest in frame_digests(frame))


def frame_digests(frame: Frame) -> list[str]:
    """Identify a picture, and its label too, which stays the same when a video is encoded again.

    Digests give nothing of the footage away to those with whom a model is shared.
    """
    digests = [digest_bytes(frame.rgb[::3, ::3].tobytes())]
    if frame.label is not None and frame.label.any():
        digests.append(digest_bytes(np.packbits(frame.label).tobytes()))
    return digests
