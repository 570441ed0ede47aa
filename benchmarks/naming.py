"""How soon arms get their names with no calibration: `python -m benchmarks.naming`."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.naming_scenes import RATE, Case, named
from toolseg_ros import Segmenter
from toolseg_ros.arrays import ArmJoints, Doubles
from toolseg_ros.instruments import Instrument
from toolseg_ros.recordings import open_recording
from toolseg_ros.robot import MM, PSM_CLASSIC
from toolseg_ros.simulation import Scene
from toolseg_ros.stream import PSMS, SECOND, Frame

TARGET, MOVED = 3.0, 3 * MM
"""An arm is to be named this many seconds after its wrist has moved this far while in view."""

Truth = Mapping[int, str | None]
Run = Iterable[tuple[Truth, Mapping[int, str], ArmJoints]]
"""For each frame: the arm of each id, the names that were given, and the joints."""


@dataclass
class Score:
    """Of some runs."""

    waits: list[float] = field(default_factory=list)
    """The seconds from moving to a name, for each arm that was in view for long enough."""
    runs: int = 0
    wrong_runs: int = 0

    def add(self, run: Run, rate: float) -> None:
        """Score a run."""
        starts: dict[str, Doubles] = {}
        moved: dict[str, float] = {}
        first_named: dict[str, float] = {}
        last_seen: dict[str, float] = {}
        wrong = False
        for number, (truth, names, joints) in enumerate(run):
            now = number / rate
            wrong |= any(truth[id_] != arm for id_, arm in names.items())
            for id_, arm in truth.items():
                if arm and arm in joints:
                    last_seen[arm] = now
                    wrist = PSM_CLASSIC.shaft_end(joints[arm][:3].astype(float))
                    if math.dist(wrist, starts.setdefault(arm, wrist)) > MOVED:
                        moved.setdefault(arm, now)
                    if names.get(id_) == arm:
                        first_named.setdefault(arm, now)
        for arm, since in moved.items():
            if arm in first_named or last_seen[arm] >= since + TARGET:
                self.waits.append(first_named.get(arm, math.inf) - since)
        self.runs, self.wrong_runs = self.runs + 1, self.wrong_runs + wrong

    def row(self, title: str) -> str:
        """Give a row of the table."""
        waits = np.array(self.waits)
        times = (
            f"{(waits <= TARGET).mean():.0%} | {np.isfinite(waits).mean():.0%} | "
            f"{np.median(waits):.1f}"
            if len(waits)
            else "| |"
        )
        return f"| {title} | {len(waits)} | {times} | {self.wrong_runs} of {self.runs} |"


def main(
    trials: Annotated[Path | None, typer.Argument(help="The needle_insertion folder.")] = None,
    first_seed: int = 1000,
    rigs: Annotated[int, typer.Option(help="Of each case, with projected shafts.")] = 100,
    scenes: Annotated[int, typer.Option(help="Drawn, and segmented by the model.")] = 20,
    model: Path | None = None,
) -> None:
    """Print a table. A run is wrong if any frame of it has a wrong name."""
    print("| Case | Arms | Named within 3 s | At all | Median, s | Runs with a wrong name |")
    for case in Case if rigs else ():
        score = Score()
        for seed in range(first_seed, first_seed + rigs):
            score.add(((s.truth, names, s.joints) for s, names in named(case, seed)), RATE)
        print(score.row(case.value), flush=True)
    segmenter, score = Segmenter.load(model), Score()
    for seed in range(first_seed, first_seed + scenes):
        score.add(drawn(Scene(seed, (320, 256), varied=bool(seed % 2)), segmenter), RATE)
    print(score.row("Drawn scenes"), flush=True)
    if trials:
        runs = [list(real(path, segmenter)) for path in sorted(trials.glob("*.mp4"))]
        for arm in PSMS[:2]:
            score = Score()
            for run in runs:
                score.add(((truth, names, {arm: j[arm]}) for truth, names, j in run), 25)
            print(score.row(f"Real, {arm}"))


def drawn(scene: Scene, segmenter: Segmenter) -> Iterator[tuple[Truth, dict[int, str], ArmJoints]]:
    """Run six seconds of a scene whose video is 80 ms late."""
    segmenter.reset()
    for number in range(6 * RATE):
        now = number / RATE
        shot, vector = scene.render(now - 0.08), scene.joints(now)
        joints = {arm: scene.arm_joints(arm, now).astype(np.float32) for arm in scene.arms}
        joints["ECM"] = vector[-4:]
        stamp = SECOND + round(now * SECOND)
        frame = Frame("", shot.rgb, vector, False, stamp_ns=stamp, arm_joints=joints)
        instruments = segmenter.predict_frame(frame).instruments
        shares = {i.id: np.bincount(shot.arms[i.mask > 0], minlength=4)[1:] for i in instruments}
        truth = {id_: PSMS[n.argmax()] if n.any() else None for id_, n in shares.items()}
        yield truth, _names(instruments), joints


def real(path: Path, segmenter: Segmenter) -> Iterator[tuple[Truth, dict[int, str], ArmJoints]]:
    """Run a trial."""
    for frame, prediction in segmenter.predict_all(open_recording(path).frames(segmenter.layout)):
        instruments = prediction.instruments
        yield real_arms(instruments), _names(instruments), frame.arm_joints or {}


def real_arms(instruments: Iterable[Instrument]) -> Truth:
    """Tell a trial's arms by their places: PSM1 is at the lower right, and PSM2 at the top."""
    shares = {i.id: (i.mask[140:, 200:].sum(), i.mask[50:130, 80:170].sum()) for i in instruments}
    return {id_: PSMS[np.argmax(pair)] if any(pair) else None for id_, pair in shares.items()}


def _names(instruments: Iterable[Instrument]) -> dict[int, str]:
    return {each.id: each.arm for each in instruments if each.arm}


if __name__ == "__main__":
    typer.run(main)
