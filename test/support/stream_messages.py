"""Messages made with rosbags' classes, which need no ROS."""

import io

import numpy as np
from PIL import Image as Picture
from rosbags.typesys.stores import ros2_jazzy as ros


def header(stamp=0):
    time = ros.builtin_interfaces__msg__Time(*divmod(stamp, 10**9))
    return ros.std_msgs__msg__Header(time, "")


def image(pixels, encoding, padding=0, big_endian=False):
    pixels = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<"))
    rows = [row.tobytes() + b"\xaa" * padding for row in pixels]
    data = np.frombuffer(b"".join(rows), np.uint8)
    height, width = pixels.shape[:2]
    return ros.sensor_msgs__msg__Image(
        header(), height, width, encoding, int(big_endian), len(rows[0]), data
    )


def compressed(data, format_string):
    return ros.sensor_msgs__msg__CompressedImage(
        header(), format_string, np.frombuffer(data, np.uint8)
    )


def joint_state(stamp, names, positions, velocities=()):
    arrays = (np.array(values, float) for values in (positions, velocities, ()))
    return ros.sensor_msgs__msg__JointState(header(stamp), list(names), *arrays)


def saved(picture, kind="PNG", **options):
    """Return the bytes of an array or a Pillow image, saved as a file."""
    file = io.BytesIO()
    picture = Picture.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    picture.save(file, kind, **options)
    return file.getvalue()
