"""Running a model over a recording, and scoring the frames that have labels."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from toolseg_ros.errors import ToolsegError
from toolseg_ros.evaluation.conditions import CLEAN, make_condition
from toolseg_ros.evaluation.metrics import SequenceScorer
from toolseg_ros.evaluation.results import RecordingResult, ScoredFrame
from toolseg_ros.evaluation.worst_frames import WorstFrames
from toolseg_ros.inference import Prediction, Segmenter, read_ahead, write_behind
from toolseg_ros.progress import track
from toolseg_ros.recordings import Recording
from toolseg_ros.stream import WINDOW, Frame

logger = logging.getLogger(__name__)


def evaluate_recording(
    segmenter: Segmenter, recording: Recording, under: Sequence[str] = (), keep_worst: int = 0
) -> RecordingResult:
    """Score a recording clean, and `under` each of occlusion, smoke, blood or darkness.

    The recording is read once, and the state of `segmenter` is left alone. `keep_worst` is how
    many frames to keep pictures of, for a report.
    """
    check_labelled(recording)
    if segmenter.calibration and (reason := segmenter.why_uncalibrated(recording.layout)):
        logger.warning(f"{recording.path} has {reason}: its scores are the model's own")
    runs = {name: (make_condition(name), segmenter.twin()) for name in (CLEAN, *under)}
    scorers = {name: SequenceScorer() for name in runs}
    scored: list[ScoredFrame] = []
    worst = WorstFrames(keep_worst)

    def score(index: int, frame: Frame, predictions: dict[str, Prediction]) -> None:
        follows = bool(scored) and scored[-1].number == index - 1 and not frame.starts_window
        if scored and index - scored[-1].number > WINDOW:  # The frames between were not all run.
            for scorer in scorers.values():
                scorer.forget_ids()
        scores = {n: scorers[n].score_prediction(p, frame, follows) for n, p in predictions.items()}
        worst.offer(frame, predictions[CLEAN].mask, scores[CLEAN])
        trained_on = segmenter.spec.was_trained_on(frame)
        scored.append(ScoredFrame(index, frame.name, scores, frame.model_labelled, trained_on))

    with read_ahead(recording.frames(segmenter.layout)) as frames, write_behind() as queue:
        tracked = track(frames, recording.name, recording.frame_count)
        for index, frame in _bearing_on_labels(tracked, segmenter.window, recording.numbers.start):
            predictions = {
                name: twin.predict_frame(replace(frame, rgb=condition(frame, index)))
                for name, (condition, twin) in runs.items()
            }
            if _has_label(frame):
                queue(partial(score, index, frame, predictions))
    if not scored:
        raise ToolsegError(f"{recording.path} has no readable label that matches one of its frames")
    left_out = recording.labels.left_out
    return RecordingResult(recording.name, scored, left_out, recording.path, worst.frames)


def check_labelled(recording: Recording) -> None:
    """Refuse a recording with no labels, without reading its frames."""
    if recording.label_count:
        return
    if left_out := recording.labels.left_out:
        raise ToolsegError(
            f"{recording.path} has only model-labelled frames ({left_out}), which are left out of "
            "scores: label some yourself, or pass --model-labels"
        )
    raise ToolsegError(
        f"{recording.path} has no labels: make some with `toolseg label select`, add masks in "
        "ground_truth/, or name a mask topic or folder with --labels"
    )


def _has_label(frame: Frame) -> bool:
    return frame.label is not None and (frame.ignore is None or not frame.ignore.all())


def _bearing_on_labels(
    frames: Iterable[Frame], window: int, first: int
) -> Iterator[tuple[int, Frame]]:
    """Yield only the `window` frames that end at each label, with their indices from `first`.

    Ids are followed from frame to frame even where the model has no memory.
    """
    waiting: deque[tuple[int, Frame]] = deque(maxlen=WINDOW)
    expected = first
    for item in enumerate(frames, first):
        waiting.append(item)
        if _has_label(item[1]):
            needed = window if item[1].instruments is None else WINDOW
            for index, frame in list(waiting)[-needed:]:
                yield index, frame if index == expected else replace(frame, starts_window=True)
                expected = index + 1
            waiting.clear()
