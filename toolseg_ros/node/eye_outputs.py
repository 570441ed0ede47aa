"""The topics that one eye's results go out on."""

import cv2
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.inference.segmenter import Segmenter
from toolseg_ros.stream.overlay import draw_overlay

_DEPTH = 5  # A depth alone means reliable, which suits RViz and best-effort subscribers alike.


class EyeOutputs:
    """The mask, and three views of it that cost nothing while no one subscribes."""

    def __init__(self, node: Node, prefix: str) -> None:
        self._mask = node.create_publisher(Image, f"{prefix}/mask", _DEPTH)
        self._png = node.create_publisher(CompressedImage, f"{prefix}/mask/compressed", _DEPTH)
        self._probability = node.create_publisher(Image, f"{prefix}/probability", _DEPTH)
        self._overlay = node.create_publisher(Image, f"{prefix}/overlay", _DEPTH)

    def publish_mask(self, header: Header, mask: Mask) -> None:
        self._mask.publish(image_message(header, mask))

    def publish_views(self, header: Header, rgb: Rgb, mask: Mask, segmenter: Segmenter) -> None:
        """Publish the views that are wanted of the step that `segmenter` has just taken."""
        if self._png.get_subscription_count():
            png = CompressedImage(header=header, format="mono8; png compressed mono8")
            png.data.frombytes(cv2.imencode(".png", mask)[1].tobytes())
            self._png.publish(png)
        if self._probability.get_subscription_count():
            self._probability.publish(image_message(header, segmenter.probability()))
        if self._overlay.get_subscription_count():
            self._overlay.publish(image_message(header, draw_overlay(rgb, mask)))


def image_message(header: Header, pixels: Mask | Rgb) -> Image:
    """Wrap pixels as mono8 or rgb8, with the packed rows that RViz needs."""
    height, width = pixels.shape[:2]
    encoding = "mono8" if pixels.ndim == 2 else "rgb8"
    image = Image(header=header, height=height, width=width, encoding=encoding, step=pixels[0].size)
    # One copy into the message's array('B'). Assigning an array or bytes goes pixel by pixel.
    image.data.frombytes(pixels.ravel().data)
    return image
