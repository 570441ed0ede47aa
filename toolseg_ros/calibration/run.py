"""Calibrating from a recording, from its frames to the table that is printed."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from toolseg_ros.arrays import Size
from toolseg_ros.calibration.fit import FEWEST_FITTED, FEWEST_HELD_OUT, Fit, fit_calibration
from toolseg_ros.calibration.samples import read_samples
from toolseg_ros.calibration.scores import ALL
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference import Segmenter
from toolseg_ros.recordings import Recording, has_only_masks
from toolseg_ros.robot import Lens, Pose
from toolseg_ros.stream import NOMINAL_RATE

_ROW = "{:<6}{:>7}{:>12}{:>16}  {}"
_WELL_COVERED = 70  # percent of the masks


logger = logging.getLogger(__name__)


def check_joints(recording: Recording, wanted: Sequence[str]) -> None:
    """Refuse a recording that lacks the joints of a `wanted` arm, or of every PSM."""
    arms = [arm for arm in recording.layout.arms if arm != "ECM"]
    if not arms:
        raise ToolsegError(
            f"{recording.path} has no PSM's joint values: record /PSM1/measured_js and the like "
            "with the video, or put a joints.csv in the folder"
        )
    if missing := [arm for arm in wanted if arm not in arms]:
        raise ToolsegError(f"there are joint values of {', '.join(arms)}, but not of {missing[0]}")


def choose_segmenter(recording: Recording, model: Path | None, device: str) -> Segmenter | None:
    """Load the model that gives the masks, or return None where the labels do."""
    if has_only_masks(recording):
        if model or not recording.label_count:
            raise ToolsegError(f"{recording.path} holds no images for a model to segment")
        return None
    enough = recording.label_count >= FEWEST_FITTED + FEWEST_HELD_OUT
    if model is None and (enough or recording.options.labels):
        return None
    if model is None and recording.label_count:
        logger.info(f"{recording.label_count} labels are too few: using the model's masks")
    return Segmenter.load(model, device)


def calibrate_recording(
    recording: Recording,
    segmenter: Segmenter | None,
    lens_at: Callable[[Size], Lens],
    every: int | None,
    wanted: Sequence[str] = (),
    registrations: Sequence[Pose] = (),
    find_delay: bool = True,
) -> Fit:
    """Read the recording and fit it. A delay that is found adds to the one it is read with."""
    samples = read_samples(recording, segmenter, every, find_delay, lens_at)
    fit = fit_calibration(samples, wanted, registrations)
    delay = recording.options.video_delay
    if fit.delay is not None and recording.rate is not None:
        delay = round((delay or 0) + fit.delay, 3)
    return replace(fit, calibration=replace(fit.calibration, video_delay=delay))


def describe_fit(fit: Fit, masks: str) -> str:
    """Give the scores as a table, and then whatever the user should know."""
    calibration = fit.calibration
    lines = [
        f"Fitted to {fit.fitted_frames} frames of {masks}. On frames that were not fitted:",
        _ROW.format("Arm", "Frames", "Median IoU", "Lower quartile", "Uncertainty"),
    ]
    for name in (*calibration.arms, ALL):
        score, doubt = fit.agreements[name], ""
        if name != ALL:
            metres, _, depth, _ = fit.uncertainties[name]
            doubt = f"{metres * 1000:.1f} mm ({metres * calibration.lens.camera.fx / depth:.1f} px)"
        row = _ROW.format(name, score.frames, f"{score.iou:.1f}", f"{score.low_iou:.1f}", doubt)
        lines.append(row.rstrip())
    return "\n".join([*lines, *_notes(fit)])


def _notes(fit: Fit) -> Iterator[str]:
    calibration = fit.calibration
    for arm, why in sorted(fit.left_out.items()):
        yield f"{arm} is left out: {why}."
    if (share := fit.agreements[ALL].share) < _WELL_COVERED:
        yield f"These arms cover only {share:.0f}% of the masks: is another instrument in view?"
    if calibration.ecm and calibration.ecm.parked:
        yield "The ECM stood still, so this holds only while it stays there. Move it to follow it."
    if fit.delay is None:
        return
    if calibration.video_delay is not None:
        yield f"Video delay: {calibration.video_delay * 1000:.0f} ms."
    elif (frames := fit.delay * NOMINAL_RATE) >= 0.1:
        yield (
            f"The masks lag their joint values by {frames:.1f} frames, which these scores allow "
            "for (--video-delay 0 does not). Other commands take a folder's rows as they are."
        )
