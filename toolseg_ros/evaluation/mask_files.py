"""A recording's masks as PNG files, and its overlay as a video."""

import logging
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from toolseg_ros.arrays import Mask
from toolseg_ros.evaluation.arm_files import ArmFiles
from toolseg_ros.inference import Segmenter, read_ahead, write_behind
from toolseg_ros.instruments import Arms
from toolseg_ros.labels import SEGMENT, Origin, encode_mask
from toolseg_ros.progress import track
from toolseg_ros.recordings import Recording, VideoWriter
from toolseg_ros.stream import Frame, draw_overlay, encode_png

logger = logging.getLogger(__name__)


def write_masks(
    segmenter: Segmenter,
    recording: Recording,
    folder: Path,
    overlay: Path | None = None,
    arm_files: ArmFiles | None = None,
) -> int:
    """Write NAME.png for each frame into a new folder, and return how many there are.

    `arm_files` need a segmenter with a calibration.
    """
    folder.mkdir()
    repeats: Counter[str] = Counter()
    count = 0

    def write(frame: Frame, mask: Mask, arms: Arms | None) -> None:
        path = folder / f"{frame.name}.png"
        while path.exists():
            repeats[frame.name] += 1
            path = folder / f"{frame.name}_{repeats[frame.name]}.png"
        path.write_bytes(encode_mask(mask, Origin.MODEL, SEGMENT))
        if arms and arm_files:
            image = arms.image(mask)
            (arm_files.folder / path.name).write_bytes(encode_png(image))
            arm_files.add(path.stem, arms)
            if video is not None:
                video.write(arms.overlay(frame.rgb, image))
        elif video is not None:
            video.write(draw_overlay(frame.rgb, mask))

    with ExitStack() as stack:
        video = stack.enter_context(VideoWriter(overlay, recording.rate)) if overlay else None
        frames = stack.enter_context(read_ahead(recording.frames(segmenter.layout)))
        queue = stack.enter_context(write_behind())
        masks = stack.enter_context(closing(segmenter.segment_all(frames)))
        for frame, mask in track(masks, recording.name, recording.frame_count):
            queue(partial(write, frame, mask, segmenter.arms() if arm_files else None))
            count += 1
    if repeats:
        logger.warning(
            f"{recording.name}: {repeats.total()} of the frames share a name with an earlier one; "
            "their masks are NAME_1.png, NAME_2.png and so on"
        )
    return count
