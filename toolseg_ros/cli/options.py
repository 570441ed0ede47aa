"""Options that several commands share."""

import math
import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from toolseg_ros.errors import ToolsegError

_EYE_HELP = "The eye to take from side-by-side pictures. none: each is one picture."


def _parse_frames(typed: str) -> range:
    from toolseg_ros.recordings import parse_frames

    return parse_frames(typed)


RecordingPath = Annotated[
    Path, Argument(metavar="RECORDING", help="A bag, a video or a folder of images.")
]
RecordingPaths = Annotated[
    list[Path], Argument(metavar="RECORDING", help="Bags, videos or folders of images.")
]
Model = Annotated[
    Path | None,
    Option(help="A model file, `starter` or the slow `accurate`.", show_default="starter"),
]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N. auto takes CUDA where present.")]
Calibration = Annotated[
    Path | None,
    Option(metavar="FILE", help="From `toolseg calibrate`: use the arms' projection too."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace output files that exist.")]

ImageTopic = Annotated[
    str | None, Option("--image", help="The camera topic.", show_default="the only one, or left")
]
Frames = Annotated[
    range | None,
    Option(
        metavar="FIRST:STOP",
        parser=_parse_frames,
        help="Read only these frames, counted from 0. STOP is left out.",
    ),
]
Labels = Annotated[
    str | None, Option(help="A mask topic, or a folder of masks.", show_default="found by name")
]
Classes = Annotated[
    list[str] | None,
    Option(
        "--class",
        metavar="NAME",
        help="A class that is an instrument: its name, or its value in the masks. Repeatable.",
    ),
]
StoreFolder = Annotated[
    str | None,
    Option("--labels", metavar="DIR", help="Keep labels here.", show_default="RECORDING_labels"),
]
VideoDelay = Annotated[
    float | None, Option(min=0, max=1, help="Seconds by which a picture is older than its stamp.")
]
SideBySide = Annotated[
    Literal["left", "right", "both", "none"] | None,
    Option(help=_EYE_HELP),
]
OneEye = Annotated[
    Literal["left", "right", "none"] | None,
    Option(help=_EYE_HELP),
]


def delay_of(calibration: Path | None, given: float | None) -> float | None:
    """Return the video delay that the user gave, or else the one that a calibration measured."""
    if calibration is None or given is not None:
        return given
    from toolseg_ros.robot import calibration as calibrations

    return calibrations.Calibration.read(calibration).video_delay


def check_positive(option: str, value: float | None) -> None:
    """Refuse zero, and the NaN and infinity that typer's bounds let through."""
    if value is not None and not 0 < value < math.inf:
        raise ToolsegError(f"{option} must be a positive number, not {value}")


def parse_size(text: str) -> tuple[int, int]:
    """Read the WxH of `--size`."""
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[xX]\s*(\d{1,9})\s*", text)):
        raise ToolsegError(
            f"--size is a width and a height, such as 640x480 or 1920x1080, not {text!r}"
        )
    return int(match[1]), int(match[2])
