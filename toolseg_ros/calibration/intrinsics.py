"""A camera's intrinsics: as typed, from the files that ROS's tools write, or from a bag."""

import math
import re
from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from toolseg_ros.arrays import Size
from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings import BagReader, BagRecording, Recording, deserialise
from toolseg_ros.robot import Camera, Intrinsics, Lens
from toolseg_ros.stream import CAMERA_INFO, camera_info_topic
from toolseg_ros.validation import describe, parse_yaml, read_small

_MESSAGES_TRIED = 5
_GSCAM_FOCALS = (467.1411, 458.62505)  # The fx of its placeholder's K, and of its P.
_FILE_KEYS = {
    "image_width": "width",
    "image_height": "height",
    "camera_matrix": "k",
    "distortion_coefficients": "d",
    "projection_matrix": "p",
}
_OPENCV_MARKS = re.compile(r"^%YAML.*|!!opencv-matrix", re.MULTILINE)


def choose_lens(
    recording: Recording, file: Path | None, typed: str | None, rectified: bool | None
) -> Callable[[Size], Lens]:
    """Return what gives the lens once the pictures' size is known, having checked all it can."""
    if file and typed:
        raise ToolsegError("give --camera-info or --intrinsics, not both")
    if typed:
        numbers = _parse(typed)
        return lambda size: Lens(Camera(size, *numbers))
    if rectified is None:
        rectified = is_rectified(recording.camera)
    lens = lens_in_file(file, rectified) if file else None
    if lens is None and isinstance(recording, BagRecording):
        lens = lens_in_bag(recording.bag, recording.camera, rectified)
    if lens is None:
        raise ToolsegError(
            f"{recording.path} has no camera_info for its pictures: "
            "pass --camera-info FILE.yaml, or --intrinsics FX,FY,CX,CY"
        )
    return lens.scaled


def _parse(typed: str) -> list[float]:
    try:
        numbers = [float(word) for word in re.split(r"[\s,;]+", typed.strip(" []()"))]
    except ValueError:
        numbers = []
    if len(numbers) != 4 or not all(map(math.isfinite, numbers)) or min(numbers[:2]) <= 1:
        raise ToolsegError(f"--intrinsics takes FX,FY,CX,CY in pixels, not {typed}")
    _check_calibrated(numbers[0], "--intrinsics")
    return numbers


def _check_calibrated(fx: float, source: str) -> None:
    if fx in (0, 1) or any(math.isclose(fx, focal, abs_tol=0.006) for focal in _GSCAM_FOCALS):
        whose = "gscam's placeholder" if fx > 1 else "a placeholder"
        raise ToolsegError(
            f"{source} holds {whose} (fx = {fx:g}), since the camera has not been calibrated. "
            "Calibrate it, for example with ROS's camera_calibration"
        )


def is_rectified(image_topic: str | None) -> bool:
    """Tell by image_proc's naming whether a topic's pictures have had their distortion removed."""
    return bool(re.search(r"[/_]rect(ified)?(?![a-z])", image_topic or ""))


def lens_in_bag(bag: BagReader, image_topic: str, rectified: bool) -> Lens | None:
    """Read the `camera_info` beside an image topic, if the bag has it."""
    topic = camera_info_topic(image_topic, bag.types)
    if bag.types.get(topic) != CAMERA_INFO:
        return None
    fault = None
    for message in islice(bag.messages([topic]), _MESSAGES_TRIED):
        try:
            info = deserialise(message)
            return _lens({**vars(info), "roi": vars(info.roi)}, rectified, topic)
        except ToolsegError as error:
            fault = error
    raise ToolsegError(f"{fault or f'{topic} is unreadable'}; pass --camera-info or --intrinsics")


def lens_in_file(path: Path, rectified: bool) -> Lens:
    """Read YAML from `camera_calibration`, from OpenCV, or from `ros2 topic echo`."""
    text = _OPENCV_MARKS.sub("", read_small(path, "a camera calibration"))
    document = next(iter(parse_yaml(text, path)), None)
    if not isinstance(document, dict):
        raise ToolsegError(f"{path} is no camera calibration: name a YAML file such as ost.yaml")
    fields = {str(key).lower(): value for key, value in document.items()}
    return _lens({_FILE_KEYS.get(k, k): v for k, v in fields.items()}, rectified, str(path))


def _lens(fields: Mapping[str, Any], rectified: bool, source: str) -> Lens:
    try:
        matrix = _numbers(fields["p" if rectified else "k"]).reshape(3, 4 if rectified else 3)
        (fx, skew, cx), (_, fy, cy), last = matrix[:, :3]
        _check_calibrated(fx, source)
        if tuple(last) != (0, 0, 1) or abs(skew) > 0.01 * fx:
            raise ValueError("its rows must be fx 0 cx, 0 fy cy and 0 0 1. Is it transposed?")
        model, distortion = ("plumb_bob", ()) if rectified else _distortion(fields, source)
        size = fields["width"], fields["height"]
        camera = {"size": size, "fx": fx, "fy": fy, "cx": cx, "cy": cy}
        lens = Intrinsics.model_validate(
            camera | {"distortion_model": model, "distortion": distortion}
        ).lens
        roi = fields.get("roi") or {}
        if not (roi.get("width") and roi.get("height")):
            return lens
        box = roi["x_offset"], roi["y_offset"], roi["width"], roi["height"]
        return lens.resampled(box[2:], box)
    except KeyError as error:
        name = {short: long for long, short in _FILE_KEYS.items()}.get(error.args[0], error.args[0])
        raise ToolsegError(f"{source} is no camera calibration: it has no {name}") from error
    except ValidationError as error:
        raise ToolsegError(f"{source}: {describe(error)}") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise ToolsegError(f"{source} has a matrix that is malformed: {error}") from error


def _distortion(fields: Mapping[str, Any], source: str) -> tuple[object, tuple[float, ...]]:
    """Return the model as it is named, and the coefficients that it takes."""
    values, model = tuple(_numbers(fields.get("d", ()))), fields.get("distortion_model")
    if "fisheye_model" in fields:  # OpenCV's calibration sample
        model = "equidistant" if fields["fisheye_model"] else None
    elif not model and len(values) == 4 and any(values):
        raise ToolsegError(
            f"{source} has four distortion coefficients, which fit two models: add the line "
            "`distortion_model: plumb_bob` or `distortion_model: equidistant`"
        )
    # ROS's own tools give either of these names to any number of coefficients.
    if str(model or "plumb_bob").lower() in ("plumb_bob", "rational_polynomial"):
        return "plumb_bob" if len(values) <= 5 else "rational_polynomial", values
    return model, values if any(values[4:]) else values[:4]


def _numbers(entry: Any) -> np.ndarray:  # noqa: ANN401
    return np.array(entry["data"] if isinstance(entry, dict) else entry, float).ravel()
