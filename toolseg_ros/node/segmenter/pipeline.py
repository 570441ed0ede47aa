"""One camera's way from an image message to published masks, over two threads."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import count

from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference import Segmenter
from toolseg_ros.instruments import Arms
from toolseg_ros.node.segmenter.publishers import Publishers, Result, View
from toolseg_ros.node.segmenter.statistics import Statistics
from toolseg_ros.node.video_signal import VideoSignal
from toolseg_ros.stream import Frame, FrameStream, Pending, SideBySideWatch, stamp_ns


class SharedIds:
    """Keeps two eyes sharing their ids, whichever restarts. For the inference thread alone."""

    def __init__(self) -> None:
        self._eyes: dict[int, Segmenter] = {}

    def use(self, eye: int, segmenter: Segmenter) -> None:
        """Say which segmenter the left (0) or the right (1) eye is about to use."""
        if self._eyes.get(eye) is not segmenter:
            self._eyes[eye] = segmenter
            if len(self._eyes) == 2:
                self._eyes[0].share_ids(self._eyes[1])


class Pipeline:
    """Masks pictures that hold one eye, or two side by side, as `eyes` has one or two entries."""

    def __init__(
        self,
        model: Segmenter,
        eyes: Sequence[Publishers],
        inference: Executor,
        ids: SharedIds,
        has_left_eye: bool,
        find_eyes: bool,
    ) -> None:
        """The cameras share `inference`, one thread, and `ids`. A calibration is the left eye's.

        With `find_eyes`, a picture that turns out to be side by side is masked half by half, and
        still gets one mask of its own size.
        """
        self.stream = FrameStream(model.layout)
        self.statistics = Statistics()
        self.signal = VideoSignal()
        self.arms: Arms | None = None
        """Of the last picture, if it was masked with a calibration."""
        self._eyes = eyes
        self._inference = inference
        self._ids = ids
        self._waiting: deque[Callable[[], None]] = deque(maxlen=1)
        self._lock = threading.Lock()
        self._has_left_eye = has_left_eye
        self._find_eyes = find_eyes
        self._model = model
        self.restart()

    def restart(self, model: Segmenter | None = None) -> None:
        """Start a new window at the next picture, with `model` if one is given.

        All state is made afresh, as the old may be in the inference thread's hands.
        """
        self._model = model = model or self._model
        self.found_two_eyes, self._watch = False, SideBySideWatch()
        calibration = model.calibration if self._has_left_eye else None
        self._segmenters = [model.twin() if calibration else model.calibrated(None)]
        if self._find_eyes or len(self._eyes) == 2:
            self._segmenters.append(model.calibrated(None))
        if model.layout != self.stream.aligner.layout:
            self.stream = FrameStream(model.layout)

    def set_video_delay(self, seconds: float) -> None:
        """Zero gives way to the delay that the calibration measured."""
        measured = self._model.calibration and self._model.calibration.video_delay
        self.stream.aligner.video_delay = seconds or measured or 0.0

    def receive(self, image: Image | CompressedImage, arrival_ns: int) -> None:
        """Give a picture its joints, and queue it. Runs on the executor's thread.

        It takes the place of one that still waits, and its turn too, so no camera is starved.
        """
        pending = self.stream.receive("", image, stamp_ns(image.header), arrival_ns)
        job = partial(
            self._process, self.stream, self._segmenters, pending, image.header, arrival_ns
        )
        with self._lock:
            dropped_one = bool(self._waiting)
            self._waiting.append(job)
        if not dropped_one:
            self._inference.submit(self._take_turn)
        self.statistics.add_arrival(arrival_ns, dropped_one)

    def _take_turn(self) -> None:
        with self._lock:
            job = self._waiting.pop()
        job()

    def _process(
        self,
        stream: FrameStream,
        segmenters: list[Segmenter],
        pending: Pending,
        header: Header,
        arrival_ns: int,
    ) -> None:
        """Decode, predict and publish, on a thread that must outlive whatever a frame does."""
        frame = None
        try:
            frame = stream.frame(pending)
            if self._find_eyes:
                self._look_for_two_eyes(frame, stream.windows.resized)
            views = self._predict(frame, segmenters)
            shares = [[view] for view in views] if len(self._eyes) == 2 else [views]
            results = [Result(header, share, frame.rgb.shape[1]) for share in shares]
            for eye, result in zip(self._eyes, results, strict=True):
                eye.publish_mask(result)
            self.arms = views[0].prediction.arms
            self.statistics.add_mask(arrival_ns, stream.windows)
            self.signal.add(frame.rgb, arrival_ns)
            for eye, result in zip(self._eyes, results, strict=True):  # No mask waits for these.
                eye.publish_extras(result)
        except Exception as error:
            if frame is None and isinstance(error, ToolsegError):
                self.statistics.add_malformed(error)
            else:
                self.statistics.add_error(error)
                stream.windows.cut()

    def _look_for_two_eyes(self, frame: Frame, resized: bool) -> None:
        if frame.starts_window or self.signal.warnings:  # The watch looks ever more rarely.
            self._watch = SideBySideWatch()
        self.found_two_eyes = (self.found_two_eyes and not resized) or self._watch.sees(frame.rgb)

    def _predict(self, frame: Frame, segmenters: list[Segmenter]) -> list[View]:
        if self.found_two_eyes or len(self._eyes) == 2:
            frames = [frame.half("left"), frame.half("right")]
        else:
            frames = [frame]
            for unused in segmenters[1:]:
                unused.reset()
        views = []
        for each, segmenter, eye in zip(frames, segmenters, count(not self._has_left_eye)):
            self._ids.use(eye, segmenter)
            # A calibration's further channels come last, and are the left eye's alone.
            own = replace(each, joints=each.joints[: len(segmenter.layout)])
            views.append(View(each.rgb, segmenter.predict_frame(own)))
        return views
