"""`toolseg adapt` on painted instruments, with a teacher that reads the paint."""

import itertools
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from support import painted_arms
from support.bags import save_image
from support.label_files import Store, box
from support.painted_arms import iou, paint_segmenter, painted

from toolseg_ros import Segmenter
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.adapt import AdaptRequest, Outcome, Verdict, adapt, run
from toolseg_ros.labelling.adapt.budget import Budget
from toolseg_ros.labelling.adapt.stills import Still, take_stills
from toolseg_ros.labelling.adapt.teacher import Teacher
from toolseg_ros.labels import Origin
from toolseg_ros.models import ModelFile
from toolseg_ros.models.accurate import MissingBackboneError
from toolseg_ros.recordings import open_recording
from toolseg_ros.simulation import Occluder, Scene, blood, smoke
from toolseg_ros.stream import DEFAULT_LAYOUT, Frame, Part
from toolseg_ros.training import loop
from toolseg_ros.training.config import load_config
from toolseg_ros.training.data.cache import Example

pytestmark = pytest.mark.slow

NAME = "<b>&run"


def truth(number):
    left, top = number * 7 % 36, number * 5 % 26
    return box(left, top, left + 24, top + 18)


def settings(steps):
    stage = {"steps": steps, "batch_size": 4, "frames": 1, "learning_rate": 0.02}
    augment = dict.fromkeys(("colour", "degrade", "hollows", "transplant", "geometry"), 0)
    return {"stages": [stage], "simulation": 0, "bf16": False, "augment": augment}


@pytest.fixture
def rig(tmp_path, monkeypatch, tiny_model, toolseg):
    """Write a recording, and return a function that adapts the tiny model to it."""
    monkeypatch.chdir(tmp_path)
    for number in range(40):
        save_image(tmp_path / NAME / f"images/{number}.png", painted(truth(number)))
    use_teacher(monkeypatch, lambda: paint_segmenter(None))

    def command(*arguments, steps=1):
        Path("quick.yaml").write_text(yaml.safe_dump(settings(steps)))
        common = "--from", tiny_model, "--config", "quick.yaml", "--out", "my rig"
        return toolseg("adapt", NAME, *common, *arguments)

    return command


def use_teacher(monkeypatch, make, load=Segmenter.load):
    def load_or_make(model, *arguments, **options):
        return make() if model == "accurate" else load(model, *arguments, **options)

    monkeypatch.setattr(Segmenter, "load", load_or_make)


@pytest.fixture
def trained_on(monkeypatch):
    """Give each run's labels as (frames trained on, frames scored, the first side's targets)."""
    runs = []

    def spy(request, base, data, fine_tune=run.fine_tune):
        [training], held_out = data.training, data.held_out
        targets = {frame: training.label(frame) for frame in training.labelled}
        runs.append((training, [len(training) + n for h in held_out for n in h.scored], targets))
        return fine_tune(request, base, data)

    monkeypatch.setattr(run, "fine_tune", spy)
    return runs


def test_with_no_label_it_learns_from_the_teacher_and_is_judged_on_a_stretch(rig, trained_on):
    result = rig(steps=50)
    assert result.code == 0, result.err
    training, scored, _ = trained_on[0]
    assert (training.model_labelled, scored) == ([*range(36)], [36, 37, 38, 39])
    assert "is better" in result.out and "4 held-out model-labelled frames" in result.out
    assert f"model:='{Path('my rig').absolute()}'" in result.out
    assert iou(Segmenter.load("my rig", "cpu").step(painted(truth(45))), truth(45)) > 75
    assert ModelFile.read("my rig").spec.provenance["model_labelled"] == 36
    page = Path("my rig.html").read_text()
    assert page.count("<img") == 3 * 8 and NAME not in page and "&lt;b&gt;&amp;run" in page
    assert {p.name for p in Path().iterdir()} == {NAME, "quick.yaml", "my rig", "my rig.html"}


def test_a_persons_labels_replace_the_teachers_and_alone_give_the_verdict(rig, trained_on):
    store = Store(NAME)
    store.put("1", box(0, 0, 64, 48), Origin.MODEL, "sam2")
    store.put("39", box(0, 0, 64, 48), Origin.PERSON)
    few = rig()
    assert "1 of your labels and 39 model-labelled" in few.out and "too few labels" in few.out
    training, scored, targets = trained_on[0]
    assert (training.otherwise_labelled, scored) == ([39], [])
    assert [number for number, target in targets.items() if target.mask.all()] == [1, 39]

    for number in range(4, 39, 5):
        store.put_draft(str(number), box())
        store.put(str(number), truth(number), Origin.PERSON)
    many = rig("--overwrite")
    assert "of 3 held-out labels" in many.out and "Corrected pixels" in many.out
    training, scored, _ = trained_on[1]
    assert (training.otherwise_labelled, scored) == ([4, 9, 14, 19, 24], [29, 34, 39])
    assert training.labelled == [*range(27)]


def test_a_worse_model_is_never_written(rig, tiny_model, monkeypatch):
    worse = Verdict(Outcome.WORSE, "Worse.", [])
    monkeypatch.setattr("toolseg_ros.training.segmentation.phases.judge", lambda *_: worse)
    assert "keeps the starting weights" in rig("--frames", ":3").out
    assert ModelFile.read("my rig").checksum() == ModelFile.read(tiny_model).checksum()


def test_with_no_network_it_needs_labels(rig, monkeypatch):
    def offline():
        raise MissingBackboneError("no DINOv2")

    use_teacher(monkeypatch, offline)
    assert rig().err == "toolseg: error: no DINOv2\n" and not Path("my rig").exists()
    Store(NAME).put("2", truth(2), Origin.PERSON)
    result = rig("--frames", ":4")
    assert "Only the recordings' own labels" in result.err and Path("my rig").exists()


@pytest.mark.parametrize("taken", ["my rig", "my rig.html"])
def test_an_output_is_replaced_only_when_asked(rig, taken):
    Path(taken).write_text("mine")
    assert "--overwrite" in rig().err and Path(taken).read_text() == "mine"


def test_the_minutes_cover_everything(rig, tiny_model, monkeypatch):
    """On a clock where a label takes two seconds and a step takes four."""
    spent, origin, reports = [], time.monotonic(), []
    monkeypatch.setattr(time, "monotonic", lambda: origin + sum(spent))
    for owner, name, seconds in [(Teacher, "label", 2), (loop.Trainer, "_step", 4)]:

        def timed(*arguments, work=getattr(owner, name), seconds=seconds):  # noqa: B008
            spent.append(seconds)
            work(*arguments)

        monkeypatch.setattr(owner, name, timed)
    Path("quick.yaml").write_text(yaml.safe_dump(settings(1)))
    config = load_config("quick.yaml", "adapt")
    request = AdaptRequest(
        [open_recording(NAME)], Path("model"), 1, tiny_model, config=config, started=origin
    )
    adapt(request, lambda *said: reports.append(said))
    assert 48 <= sum(spent) <= 60 - run.PAGE_SECONDS and 4 < spent.count(2) < 15
    doings, shares = zip(*reports, strict=True)
    assert len(set(doings)) == 4 and list(shares) == sorted(shares) and 0.8 <= shares[-1] <= 1
    with pytest.raises(ToolsegError, match="raise --minutes"):
        adapt(replace(request, out=Path("late")))
    assert not list(Path().glob("late*"))


def test_reading_stops_on_time_but_misses_no_label_of_a_person(rig, monkeypatch, caplog):
    Store(NAME).put("30", truth(30), Origin.PERSON)
    calls = itertools.count(1)
    monkeypatch.setattr(Budget, "is_spent", lambda _: next(calls) == 2)
    budget = Budget(0, 1, lambda *_: None)
    stills = take_stills(open_recording(NAME), paint_segmenter(None), DEFAULT_LAYOUT, 4, budget)
    assert [still.frame.name for still in stills] == ["0", "10", "30"]
    assert "only the first 40%" in caplog.text


def taught(teacher, rgb, joints):
    teacher.label(still := Still(None, Example(Frame("", rgb, joints, True), [], None), None))
    return still.frame


@pytest.mark.parametrize("defers", [False, True])
def test_the_teacher_teaches_neither_its_doubts_nor_the_loss_of_a_jaw(defers):
    shaft, wrist, jaw = box(0, 20, 20, 26), box(20, 20, 30, 26), box(30, 22, 33, 24)
    doubt, clamp = box(50, 0, 60, 5), box(50, 40, 60, 48)
    parts = shaft & np.uint8(Part.SHAFT) | wrist & np.uint8(Part.WRIST)
    found = SimpleNamespace(probability=shaft | wrist | doubt & 150, parts=parts)
    accurate = SimpleNamespace(layout=DEFAULT_LAYOUT, predict_frame=lambda _: found)
    student = SimpleNamespace(layout=DEFAULT_LAYOUT, segment=lambda _: shaft | wrist | jaw | clamp)
    frame = taught(Teacher(accurate, student, defers=defers), painted(shaft), np.zeros(0))
    beside_the_wrist = frame.ignore & ~(doubt | jaw)
    assert (frame.ignore >= doubt | jaw).all() and not (frame.ignore & (found.parts | clamp)).any()
    assert beside_the_wrist.any() == defers


def test_projected_arms_restore_what_the_teacher_cannot_see():
    scene, starter, errors = Scene(12, (320, 240)), Segmenter.load(device="cpu"), []
    teachers = [
        Teacher(starter, starter, each)
        for each in (None, starter.calibrated(painted_arms.calibration()))
    ]
    for second in range(8):
        shot, rng = scene.render(second), np.random.default_rng(second)
        rgb = smoke(blood(Occluder.over(shot.mask, rng).apply(shot.rgb, shot.mask), 0, 0), 0, 0)
        for teacher in teachers:
            errors.append(100 - iou(taught(teacher, rgb, scene.joints(second)).label, shot.mask))
    alone, helped = np.reshape(errors, (-1, 2)).mean(axis=0)
    assert helped < 0.9 * alone
