"""The topics that one eye's results go out on."""

from collections.abc import Iterable

from geometry_msgs.msg import Point, PointStamped
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.inference import Segmenter
from toolseg_ros.instruments import Arms
from toolseg_ros.stream import draw_overlay, encode_png

_DEPTH = 5  # A depth alone means reliable, which suits RViz and best-effort subscribers alike.


class EyeOutputs:
    """The mask, and views of it that cost nothing while no one subscribes."""

    def __init__(self, node: Node, prefix: str) -> None:
        self._node, self._prefix = node, prefix
        self._arms: Publisher | None = None
        self._tips: dict[str, Publisher] = {}
        self._mask = node.create_publisher(Image, f"{prefix}/mask", _DEPTH)
        self._png = node.create_publisher(CompressedImage, f"{prefix}/mask/compressed", _DEPTH)
        self._probability = node.create_publisher(Image, f"{prefix}/probability", _DEPTH)
        self._overlay = node.create_publisher(Image, f"{prefix}/overlay", _DEPTH)

    def advertise_arms(self, names: Iterable[str]) -> None:
        """Add the topics that a calibration of these arms brings, if they are new."""
        create = self._node.create_publisher
        self._arms = self._arms or create(Image, f"{self._prefix}/arms", _DEPTH)
        for name in set(names) - set(self._tips):
            self._tips[name] = create(PointStamped, f"{self._prefix}/{name}/tip", _DEPTH)

    def publish_mask(self, header: Header, mask: Mask) -> None:
        self._mask.publish(image_message(header, mask))

    def publish_views(self, header: Header, rgb: Rgb, mask: Mask, segmenter: Segmenter) -> None:
        """Publish the views that are wanted of the step that `segmenter` has just taken."""
        arms = segmenter.arms() if segmenter.calibration else None
        for name, (x, y) in arms.tips.items() if arms else ():
            self._tips[name].publish(PointStamped(header=header, point=Point(x=x, y=y)))
        if self._png.get_subscription_count():
            png = CompressedImage(header=header, format="mono8; png compressed mono8")
            png.data.frombytes(encode_png(mask))
            self._png.publish(png)
        if self._probability.get_subscription_count():
            self._probability.publish(image_message(header, segmenter.probability()))
        if arms:
            self._publish_arms(header, rgb, mask, arms)
        elif self._overlay.get_subscription_count():
            self._overlay.publish(image_message(header, draw_overlay(rgb, mask)))

    def _publish_arms(self, header: Header, rgb: Rgb, mask: Mask, arms: Arms) -> None:
        image = None
        if self._arms and self._arms.get_subscription_count():
            image = arms.image(mask)
            self._arms.publish(image_message(header, image))
        if self._overlay.get_subscription_count():
            overlay = arms.overlay(rgb, arms.image(mask) if image is None else image)
            self._overlay.publish(image_message(header, overlay))


def image_message(header: Header, pixels: Mask | Rgb) -> Image:
    """Wrap pixels as mono8 or rgb8, with the packed rows that RViz needs."""
    height, width = pixels.shape[:2]
    encoding = "mono8" if pixels.ndim == 2 else "rgb8"
    image = Image(header=header, height=height, width=width, encoding=encoding, step=pixels[0].size)
    # One copy into the message's array('B'). Assigning an array or bytes goes pixel by pixel.
    image.data.frombytes(pixels.ravel().data)
    return image
