"""How good ids and tips are: `python -m benchmarks.instruments LABELLED VIDEO [--model M]`.

LABELLED is an image folder with `parts/` and `types/`, and VIDEO a clip of two instruments.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from benchmarks.table import HEADING, Row
from toolseg_ros import Segmenter
from toolseg_ros.evaluation import FrameScore, SequenceScorer, summarise
from toolseg_ros.instruments import Point
from toolseg_ros.recordings import open_recording
from toolseg_ros.robot import MM, PSM_CLASSIC, Link, Skeleton
from toolseg_ros.simulation import Scene
from toolseg_ros.stream import Frame

JUMP, LONGEST_GAP = 13, 15  # pixels, frames
HAND_HELD = 224  # in `types/`
SCENES, SIZE, RATE, SECONDS = 8, (320, 256), 15, 4


def scored(segmenter: Segmenter, frames: Iterable[Frame]) -> list[FrameScore]:
    """Score one stream as `toolseg evaluate` does."""
    scorer = SequenceScorer()
    segmenter.reset()
    return [scorer.score_prediction(segmenter.predict_frame(f), f, False) for f in frames]


def id_row(work: str, scores: list[FrameScore]) -> Row:
    """Report the pixels that have the right id, and the switches."""
    summary = summarise(scores)
    right = summary.id_accuracy or 0
    measured = f"{right:.1f}%, {summary.id_switches} switches in {len(scores)} frames"
    return Row(f"Pixels with the right id, {work}", measured, "98%", right >= 98)


def labelled_rows(segmenter: Segmenter, folder: Path) -> Iterator[Row]:
    """Score real frames, whose instruments the labels tell apart by their types."""

    def with_ids(frame: Frame) -> Frame:
        types = np.asarray(cv2.imread(str(folder / "types" / f"{frame.name}.png"), 0))
        return replace(frame, instruments=types * (types != HAND_HELD))

    scores = scored(segmenter, map(with_ids, open_recording(folder).frames(segmenter.layout)))
    summary = summarise(scores)
    found, error = summary.tips_found or 0, summary.median_tip_error or math.nan
    measured = f"{found:.1f}% of {summary.labelled_tips}, median error {error:.1f}% of the width"
    yield Row(f"Jaw ends within 2% of the width, {folder.name}", measured, "85%", found >= 85)
    yield id_row(folder.name, scores)


def video_rows(segmenter: Segmenter, video: Path) -> Iterator[Row]:
    """Count ids and jumps. Whether a jump is real, or two ids swap, is for the eye to judge."""
    frames = open_recording(video).frames(segmenter.layout)
    clip = [prediction.instruments for _, prediction in segmenter.predict_all(frames)]
    ids, pairs = {each.id for frame in clip for each in frame}, sum(len(f) == 2 for f in clip)
    measured = f"{len(ids)} ids, and two instruments in {pairs} of {len(clip)} frames"
    yield Row(f"Ids, {video.name}", measured, "2 throughout", len(ids) == 2 and pairs == len(clip))
    last: dict[int, tuple[int, Point]] = {}
    gaps = []
    tips = [(n, each.id, each.tip) for n, frame in enumerate(clip) for each in frame if each.tip]
    for number, id_, tip in tips:
        before, place = last.get(id_, (number, tip))
        if math.dist(place, tip) > JUMP:
            gaps.append(number - before)
        last[id_] = number, tip
    jumps, later = gaps.count(1), sum(1 < gap <= LONGEST_GAP for gap in gaps)
    yield Row(f"Tip jumps over {JUMP} pixels between frames", str(jumps), "2", jumps <= 2)
    yield Row(f"The same over a gap of up to {LONGEST_GAP} frames", str(later))
    yield Row("Instruments that have a tip", f"{100 * len(tips) / sum(map(len, clip)):.0f}%")


def are_crossed(scene: Scene, seconds: float) -> bool:
    """Tell whether the first two instruments cross in the picture, at or behind their heads."""
    lines = []
    for arm in scene.arms[:2]:
        bones = Skeleton.posed(
            PSM_CLASSIC, scene.base(arm, seconds), scene.arm_joints(arm, seconds)
        )
        along = 10 * MM * bones.links[Link.SHAFT, :3, 2]
        lines.append(scene.camera.project(np.stack([bones.wrist + along, bones.wrist - along])))
    (first, first_back), (second, second_back) = lines
    ways = np.stack([first_back - first, second - second_back], axis=1)
    shares = np.linalg.solve(ways, second - first)
    meeting = first + shares[0] * ways[:, 0]
    return bool((shares > 0).all() and (meeting > 0).all() and (meeting < SIZE).all())


def crossings(varied: bool) -> Iterator[list[Frame]]:
    """Yield a clip about the first crossing of each simulated scene that has one."""
    for seed in count():
        scene = Scene(seed, SIZE, varied)
        start = next((t for t in range(SECONDS // 2, 15) if are_crossed(scene, t)), None)
        if start is None or not {1, 2} <= set(np.unique(scene.render(start).arms)):
            continue
        times = start - SECONDS / 2 + np.arange(RATE * SECONDS) / RATE
        yield [
            Frame(str(n), shot.rgb, scene.joints(time), n == 0, shot.mask, instruments=shot.arms)
            for n, (time, shot) in enumerate(zip(times, map(scene.render, times), strict=True))
        ]


def main(
    labelled: Path,
    video: Path,
    model: Annotated[str | None, typer.Option(help="Default: the starter model.")] = None,
) -> None:
    """Print the table of docs/instruments.md. A missed target is a verdict, and not an error."""
    segmenter = Segmenter.load(model)
    print(HEADING, *labelled_rows(segmenter, labelled), *video_rows(segmenter, video), sep="\n")
    for work, varied in (("simulated crossings", False), ("the same in varied scenes", True)):
        clips = islice(crossings(varied), SCENES)
        print(id_row(work, [score for clip in clips for score in scored(segmenter, clip)]))


if __name__ == "__main__":
    typer.run(main)
