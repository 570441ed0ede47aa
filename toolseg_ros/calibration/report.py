"""What `toolseg calibrate` prints."""

from collections.abc import Iterator

from toolseg_ros.calibration.agreement import ALL
from toolseg_ros.calibration.fit import Fit
from toolseg_ros.calibration.samples import NOMINAL_RATE

_ROW = "{:<6}{:>7}{:>12}{:>16}  {}"
_WELL_COVERED = 70  # percent of the masks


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
