"""One image input, from its messages to its masks."""

from collections.abc import Sequence

from sensor_msgs.msg import CompressedImage, Image

from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference import Segmenter
from toolseg_ros.instruments import Arms
from toolseg_ros.node.eye_outputs import EyeOutputs
from toolseg_ros.node.tally import Tally
from toolseg_ros.node.worker import Job, Worker
from toolseg_ros.stream import Aligner, decode_image, split_eyes, stamp_ns


class Feed:
    """Masks pictures that hold one eye, or two side by side, as `eyes` has one or two entries."""

    def __init__(
        self, eyes: Sequence[EyeOutputs], model: Segmenter, worker: Worker, has_left_eye: bool
    ) -> None:
        """A calibration is the left eye's alone."""
        self.tally = Tally()
        self.aligner = Aligner(model.layout)
        self.arms: Arms | None = None
        """Of the last picture, if it was masked with a calibration."""
        self._eyes = eyes
        self._has_left_eye = has_left_eye
        self._worker = worker
        self.use(model)

    def use(self, model: Segmenter) -> None:
        """Mask with `model` from the next picture on, in a new window."""
        self.measured_delay = (model.calibration and model.calibration.video_delay) or 0.0
        self._models = [model.calibrated(None) for _ in self._eyes]
        if self._has_left_eye and model.calibration:
            self._models[0] = model
            self._eyes[0].advertise_arms(model.calibration.arms)
        self.start_window()
        if model.layout != self.aligner.layout:
            self.aligner = Aligner(model.layout, self.aligner.video_delay)

    def start_window(self) -> None:
        """Give each eye fresh state. The old one may be in the inference thread's hands."""
        self._segmenters = tuple(model.twin() for model in self._models)

    def accept(self, image: Image | CompressedImage, arrival_ns: int) -> None:
        """Align a picture with its joints, and queue it. Runs on the executor's thread."""
        joints, starts_window = self.aligner.align(stamp_ns(image.header), arrival_ns)
        job = Job(image, arrival_ns, joints, starts_window, self._segmenters)
        self.tally.add_arrival(arrival_ns, dropped_one=self._worker.submit(self._handle, job))

    def _handle(self, job: Job) -> None:
        """Run on the inference thread, which must outlive whatever a frame does."""
        try:
            self._mask(job)
        except Exception as error:
            self.tally.add_error(error)
            _reset(job)

    def _mask(self, job: Job) -> None:
        if job.starts_window:  # Even if the picture turns out to be malformed.
            _reset(job)
        try:
            rgb = decode_image(job.image)
            pictures = split_eyes(rgb) if len(self._eyes) == 2 else (rgb,)
        except ToolsegError as error:
            self.tally.add_malformed(error)
            return

        header, steps = job.image.header, []
        for eye, picture, segmenter in zip(self._eyes, pictures, job.segmenters, strict=True):
            mask = segmenter.step(picture, job.joints[: len(segmenter.layout)])
            eye.publish_mask(header, mask)
            steps.append((eye, picture, mask, segmenter))
        first = job.segmenters[0]
        self.arms = first.arms() if first.calibration else None
        self.tally.add_mask(job.arrival_ns, width=rgb.shape[1], height=rgb.shape[0])
        for eye, picture, mask, segmenter in steps:  # No mask waits for an overlay.
            eye.publish_views(header, picture, mask, segmenter)


def _reset(job: Job) -> None:
    for segmenter in job.segmenters:
        segmenter.reset()
