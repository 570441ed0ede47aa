"""Writing pictures as a video that any player shows."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.stream import VideoStream

from toolseg_ros.arrays import Rgb
from toolseg_ros.recordings.video.reader import DEFAULT_RATE

_BT601 = 6
"""FFmpeg's number for the matrix that converts the colours. Untagged, players guess by size."""


class VideoWriter:
    """H.264 in MP4. The first picture sets the size, and an odd side gains one pixel."""

    def __init__(self, path: Path, rate: float | None) -> None:
        self._container = av.open(f"file:{path}", "w", format="mp4")
        self._rate = Fraction(rate or DEFAULT_RATE).limit_denominator(1001)
        self._stream: VideoStream | None = None

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._container:
            if self._stream is not None and error is None:
                self._container.mux(self._stream.encode(None))

    def write(self, rgb: Rgb) -> None:
        """Add a picture. One of another size is scaled to fit."""
        if self._stream is None:
            self._stream = self._add_stream(rgb.shape[1], rgb.shape[0])
        codec = self._stream.codec_context
        fitted = _fit(rgb, codec.width, codec.height)
        self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(fitted, "rgb24")))

    def _add_stream(self, width: int, height: int) -> VideoStream:
        options = {"preset": "veryfast", "crf": "20"}
        stream = self._container.add_stream("libx264", self._rate, options)
        assert isinstance(stream, VideoStream)
        codec = stream.codec_context
        # 4:2:0 is the one sampling that browsers play, and it needs even sides.
        codec.pix_fmt = "yuv420p"
        codec.width, codec.height = width + width % 2, height + height % 2
        codec.colorspace = _BT601
        return stream


def _fit(rgb: Rgb, width: int, height: int) -> Rgb:
    rows, columns = rgb.shape[:2]
    if (columns, rows) == (width, height):
        return rgb
    if (columns + columns % 2, rows + rows % 2) == (width, height):
        return np.pad(rgb, ((0, rows % 2), (0, columns % 2), (0, 0)), mode="edge")
    scale = min(width / columns, height / rows)
    columns, rows = max(1, round(columns * scale)), max(1, round(rows * scale))
    canvas = np.zeros((height, width, 3), np.uint8)
    top, left = (height - rows) // 2, (width - columns) // 2
    canvas[top : top + rows, left : left + columns] = cv2.resize(rgb, (columns, rows))
    return canvas
