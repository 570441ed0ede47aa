"""Small videos in any container, whose frames say which they are."""

import av
import numpy as np

from toolseg_ros.recordings import VideoWriter


def flat(index, size=(64, 32)):
    """Red counts the frames; blue is high in the right half."""
    rgb = np.full((size[1], size[0], 3), (20 + 15 * index, 100, 40), np.uint8)
    rgb[:, size[0] // 2 :, 2] = 200
    return rgb


def index_of(rgb):
    return round((np.median(rgb[..., 0]) - 20) / 15)


def write_video(path, count=6, rate=25, size=(64, 32)):
    path.parent.mkdir(parents=True, exist_ok=True)
    with VideoWriter(path, rate) as writer:
        for index in range(count):
            writer.write(flat(index, size))
    return path


def numbered(number, size=(96, 64), noisy=True):
    """The top shows the number's six bits. Noise below gives each frame its share of the file."""
    width, height = size
    rgb = np.random.default_rng(0).integers(0, 200 * noisy + 1, (height, width, 3), np.uint8)
    rgb += np.random.default_rng(number).integers(0, 50 * noisy + 1, rgb.shape, np.uint8)
    rgb[: height // 2] = 255 * (number >> (np.arange(width) * 6 // width) & 1)[:, None]
    return rgb


def number_of(rgb):
    height, width = rgb.shape[:2]
    return sum(int(rgb[height // 4, (2 * i + 1) * width // 12, 1] > 127) << i for i in range(6))


def encode(path, pictures, codec="libx264", muxer=None, title=None, aspect=None, **options):
    """Write at 25 Hz, in the container that the suffix names. `options` go to the codec."""
    formats = {"mjpeg": "yuvj420p", "gif": "rgb8"}
    with av.open(str(path), "w", container_options=muxer) as container:
        stream = container.add_stream(codec, 25, options)
        context = stream.codec_context
        context.height, context.width = pictures[0].shape[:2]
        context.pix_fmt = formats.get(codec, "yuv420p")
        if aspect:
            context.sample_aspect_ratio = aspect
        if title:
            container.metadata["title"] = stream.metadata["title"] = title
        for rgb in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        container.mux(stream.encode(None))
    return path
