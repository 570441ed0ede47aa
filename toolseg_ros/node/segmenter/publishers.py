"""The topics that predictions go out on."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from geometry_msgs.msg import Point, PointStamped
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.inference import Prediction
from toolseg_ros.stream import encode_png, join_eyes

_DEPTH = 5  # A depth alone means reliable, which suits RViz and best-effort subscribers alike.


class View(NamedTuple):
    """What one eye saw, and what the model made of it."""

    rgb: Rgb
    prediction: Prediction


_IMAGES: dict[str, Callable[[View], Mask | Rgb]] = {
    "mask": lambda view: view.prediction.mask,
    "probability": lambda view: view.prediction.probability,
    "overlay": lambda view: view.prediction.overlay(view.rgb),
    "arms": lambda view: view.prediction.draw_arms(),
}


class Publishers:
    """The mask, and extras that cost nothing while no one subscribes.

    `views` holds one eye, or two that go out side by side in an image `width` pixels wide.
    """

    def __init__(self, node: Node, prefix: str) -> None:
        self._node, self._prefix = node, prefix
        self._mask = self._advertise(Image, "mask")
        self._png = self._advertise(CompressedImage, "mask/compressed")
        self._extras = {name: self._advertise(Image, name) for name in ("probability", "overlay")}
        self._tips: dict[str, Publisher] = {}

    def advertise_arms(self, names: Iterable[str]) -> None:
        """Add the topics that a calibration of these arms brings, if they are new."""
        if "arms" not in self._extras:  # In a new dict, as the inference thread may be in the old.
            self._extras = {**self._extras, "arms": self._advertise(Image, "arms")}
        for name in set(names) - set(self._tips):
            self._tips[name] = self._advertise(PointStamped, f"{name}/tip")

    def publish_mask(self, header: Header, views: Sequence[View], width: int) -> None:
        self._mask.publish(image_message(header, _draw("mask", views, width)))

    def publish_extras(self, header: Header, views: Sequence[View], width: int) -> None:
        arms = views[0].prediction.arms
        for name, (x, y) in arms.tips.items() if arms else ():
            self._tips[name].publish(PointStamped(header=header, point=Point(x=x, y=y)))
        if self._png.get_subscription_count():
            png = CompressedImage(header=header, format="mono8; png compressed mono8")
            png.data.frombytes(encode_png(_draw("mask", views, width)))
            self._png.publish(png)
        for name, publisher in self._extras.items():
            if publisher.get_subscription_count() and (arms or name != "arms"):
                publisher.publish(image_message(header, _draw(name, views, width)))

    def _advertise(self, kind: type, name: str) -> Publisher:
        return self._node.create_publisher(kind, f"{self._prefix}/{name}", _DEPTH)


def image_message(header: Header, pixels: Mask | Rgb) -> Image:
    """Wrap pixels as mono8 or rgb8, with the packed rows that RViz needs."""
    height, width = pixels.shape[:2]
    encoding = "mono8" if pixels.ndim == 2 else "rgb8"
    image = Image(header=header, height=height, width=width, encoding=encoding, step=pixels[0].size)
    # One copy into the message's array('B'). Assigning an array or bytes goes pixel by pixel.
    image.data.frombytes(pixels.ravel().data)
    return image


def _draw(name: str, views: Sequence[View], width: int) -> Mask | Rgb:
    first, *right = map(_IMAGES[name], views)
    return join_eyes(first, right[0], width) if right else first
