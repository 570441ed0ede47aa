"""The topics that predictions go out on."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from geometry_msgs.msg import Point, PointStamped
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image, PointCloud2, PointField
from std_msgs.msg import Header

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.inference import Keypoints, Prediction
from toolseg_ros.stream import PSMS, encode_png, join_eyes

_DEPTH = 5  # A depth alone means reliable, which suits RViz and best-effort subscribers alike.
_FIELDS = [
    PointField(name=name, offset=4 * place, datatype=PointField.FLOAT32, count=1)
    for place, name in enumerate(Keypoints._fields)
]


class View(NamedTuple):
    """What one eye saw, and what the model made of it."""

    rgb: Rgb
    prediction: Prediction


class Result(NamedTuple):
    """One eye, or two that go out side by side in an image `width` pixels wide."""

    header: Header
    views: Sequence[View]
    width: int


Maker: TypeAlias = Callable[[Result], object]
"""Returns a topic's message, or None if this result has none."""


def image_message(header: Header, pixels: Mask | Rgb) -> Image:
    """Wrap pixels as mono8 or rgb8, with the packed rows that RViz needs."""
    height, width = pixels.shape[:2]
    encoding = "mono8" if pixels.ndim == 2 else "rgb8"
    image = Image(header=header, height=height, width=width, encoding=encoding, step=pixels[0].size)
    # One copy into the message's array('B'). Assigning an array or bytes goes pixel by pixel.
    image.data.frombytes(pixels.ravel().data)
    return image


def _png_message(header: Header, pixels: Mask) -> CompressedImage:
    png = CompressedImage(header=header, format="mono8; png compressed mono8")
    png.data.frombytes(encode_png(pixels))
    return png


def _image(
    draw: Callable[[View], Mask | Rgb | None],
    wrap: Callable[[Header, Mask], object] = image_message,
) -> Maker:
    def make(result: Result) -> object:
        first, *right = (draw(view) for view in result.views)
        if right and first is not None and right[0] is not None:
            first = join_eyes(first, right[0], result.width)
        return None if first is None else wrap(result.header, first)

    return make


def _keypoints(result: Result) -> PointCloud2:
    """A point for each instrument: the one message of named numbers that every ROS 2 has."""
    edges = 0, result.width - result.views[-1].rgb.shape[1]
    rows = [
        Keypoints.of(instrument, left)
        for view, left in zip(result.views, edges, strict=False)
        for instrument in view.prediction.instruments
    ]
    cloud = PointCloud2(header=result.header, height=1, width=len(rows), fields=_FIELDS)
    cloud.data.frombytes(np.array(rows, "<f4").tobytes())
    cloud.point_step, cloud.row_step = 4 * len(_FIELDS), len(cloud.data)
    return cloud


def _tip(arm: str) -> Maker:
    def make(result: Result) -> PointStamped | None:
        tip = result.views[0].prediction.tips.get(arm)
        return tip and PointStamped(header=result.header, point=Point(x=tip[0], y=tip[1]))

    return make


_MASK = _image(lambda view: view.prediction.mask)
# The small messages come first, so that they wait for no image.
_EXTRAS: dict[str, tuple[type, Maker]] = {
    "keypoints": (PointCloud2, _keypoints),
    **{f"{arm}/tip": (PointStamped, _tip(arm)) for arm in PSMS},
    "instruments": (Image, _image(lambda view: view.prediction.instruments_image)),
    "arms": (Image, _image(lambda view: view.prediction.arms_image)),
    "parts": (Image, _image(lambda view: view.prediction.parts)),
    "mask/compressed": (CompressedImage, _image(lambda view: view.prediction.mask, _png_message)),
    "probability": (Image, _image(lambda view: view.prediction.probability)),
    "overlay": (Image, _image(lambda view: view.prediction.overlay(view.rgb))),
}


class Publishers:
    """The mask, and extras that cost nothing while no one subscribes."""

    def __init__(self, node: Node, prefix: str) -> None:
        self._mask = node.create_publisher(Image, f"{prefix}/mask", _DEPTH)
        self._extras = [
            (node.create_publisher(kind, f"{prefix}/{name}", _DEPTH), make)
            for name, (kind, make) in _EXTRAS.items()
        ]

    def publish_mask(self, result: Result) -> None:
        self._mask.publish(_MASK(result))

    def publish_extras(self, result: Result) -> None:
        for publisher, make in self._extras:
            if publisher.get_subscription_count() and (message := make(result)) is not None:
                publisher.publish(message)
