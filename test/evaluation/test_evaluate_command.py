import json
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.fast_paths import FunctionBackend
from support.label_files import Store
from support.labelled_folders import LABEL, stepped_masks, write_folder

from toolseg_ros import Segmenter, ToolsegError
from toolseg_ros.cli.evaluate import Under
from toolseg_ros.evaluation.conditions import make_condition
from toolseg_ros.evaluation.evaluate import evaluate_recording
from toolseg_ros.evaluation.metrics import score_frame, score_prediction
from toolseg_ros.evaluation.worst_frames import WorstFrames
from toolseg_ros.labels import Origin
from toolseg_ros.models import ModelFile, ModelSpec
from toolseg_ros.models.spec import frame_digests
from toolseg_ros.recordings import open_recording
from toolseg_ros.simulation import write_bag
from toolseg_ros.stream import Frame

EMPTY = np.zeros_like(LABEL)


@pytest.fixture
def evaluate(toolseg, tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        model = () if "--model" in arguments else ("--model", tiny_model)
        return toolseg("evaluate", *model, *arguments)

    return run


def iou(mask):
    return 100 * np.count_nonzero(mask & LABEL) / np.count_nonzero(mask | LABEL)


def read_json(path):
    return json.loads(Path(path).read_text(), parse_constant=pytest.fail)


def test_table_and_json_give_each_recording_and_the_pooled_median(evaluate, tiny_model):
    first = write_folder(Path("a/clip"), 5)
    second = write_folder(Path("b/clip"), 4, {1: LABEL, 2: EMPTY}, seed=1)
    ious = [iou(mask) for mask in stepped_masks(tiny_model, first)]
    other = iou(stepped_masks(tiny_model, second)[1])

    result = evaluate("a/clip", "b/clip", "--json", "new/scores.json")
    scores = read_json("new/scores.json")
    assert scores["version"] == 1
    assert scores["median_iou"] == pytest.approx(np.median([*ious, other]))
    a, b = scores["recordings"]
    assert [frame["iou"] for frame in a["frames"]] == pytest.approx(ious)
    assert a["mean_iou"] == pytest.approx(np.mean(ious))
    assert a["median_flicker"] > 0 and b["median_flicker"] is None
    assert (b["median_iou"], b["empty_frames"]) == (pytest.approx(other), 1)
    assert [line.split()[:4] for line in result.out.splitlines()[1:4]] == [
        ["a/clip", "clean", "5", f"{a['median_iou']:.1f}"],
        ["b/clip", "clean", "1", f"{other:.1f}"],
        ["overall", "clean", "6", f"{scores['median_iou']:.1f}"],
    ]


def add_images(folder, images):
    Path(folder).mkdir()
    for number, image in images.items():
        cv2.imwrite(f"{folder}/frame{number}.png", image)


def test_parts_and_ignored_pixels_are_scored_as_score_prediction_does(evaluate, tiny_model):
    write_folder(Path("clip"), 3)
    assert "Jaws" not in evaluate("clip").out
    add_images(
        "clip/parts", dict.fromkeys(range(3), LABEL // 255 * np.uint8([85] * 20 + [255] * 44))
    )
    add_images("clip/ignore", {1: LABEL * (np.arange(64) >= 30), 2: EMPTY + 255})
    result = evaluate("clip", "--json", "s.json", "--report", "r.html")
    segmenter = Segmenter.load(tiny_model, "cpu")
    frames = list(open_recording("clip").frames(segmenter.layout))[:2]  # The last says nothing.
    expected = [score_prediction(segmenter.predict_frame(frame), frame) for frame in frames]
    scores = read_json("s.json")
    assert [f["iou"] for f in scores["recordings"][0]["frames"]] == [e.iou for e in expected]
    assert [each.labelled_pixels for each in expected] == [30 * 40, 30 * 25]
    recall = 100 * sum(each.found_jaw_pixels for each in expected) / (30 * 25 + 30 * 10)
    assert scores["jaw_recall"] == pytest.approx(recall) and scores["part_iou"] is None
    table = dict(zip(*(line.split() for line in result.out.splitlines()[:2]), strict=True))
    assert (table["Jaws"], table["Parts"]) == (f"{recall:.1f}", "-")
    assert table["Precision"] == f"{scores['precision']:.1f}" and "Jaws" in Page("r.html").text


def test_frames_that_the_model_was_trained_on_are_marked(evaluate, tiny_model):
    write_folder(Path("clip"), 3, {n: np.roll(LABEL, n) for n in range(3)})
    assert "rained" not in evaluate("clip").out
    file = ModelFile.read(tiny_model)
    seen = frame_digests(list(open_recording("clip").frames(file.spec.layout))[1])
    replace(file, spec=file.spec.model_copy(update={"trained_on": tuple(seen)})).write(Path("m"))
    out = evaluate("clip", "--model", "m", "--json", "s.json", "--report", "r.html").out
    assert [line.split()[-1] for line in out.splitlines()[:2]] == ["Trained", "1"]
    assert "trained on: 1 of 3" in out and "trained on: 1 of 3" in Page("r.html").text
    scores = read_json("s.json")
    assert scores["trained_on_frames"] == scores["recordings"][0]["trained_on_frames"] == 1
    assert [f["trained_on"] for f in scores["recordings"][0]["frames"]] == [False, True, False]


def test_skipping_frames_far_from_labels_changes_no_score(tmp_path, tiny_model, monkeypatch):
    labelled = [1, 20, 23, 34]
    pictures = write_folder(tmp_path / "clip", 40, dict.fromkeys(labelled, LABEL))
    masks, segmenter = stepped_masks(tiny_model, pictures), Segmenter.load(tiny_model, "cpu")
    steps, step = [], Segmenter.predict_frame
    monkeypatch.setattr(Segmenter, "predict_frame", lambda *a: steps.append(1) or step(*a))

    result = evaluate_recording(segmenter, open_recording(tmp_path / "clip"))
    assert {frame.number: frame.scores["clean"].iou for frame in result.frames} == pytest.approx(
        {number: iou(masks[number]) for number in labelled}
    )
    assert len(steps) == 2 + 10 + 3 + 10
    assert result.summary().median_flicker is None


def test_a_model_with_no_memory_runs_only_on_labelled_frames(tmp_path):
    write_folder(tmp_path / "clip", 12, {3: LABEL, 11: LABEL})
    seen = []
    backend = FunctionBackend(lambda frame: seen.append(1) or np.ones((1, 4, 4), np.float32))
    result = evaluate_recording(Segmenter(ModelSpec(), backend), open_recording(tmp_path / "clip"))
    assert len(seen) == len(result.frames) == 2


def test_conditions_are_repeatable_and_leave_the_clean_scores_alone(evaluate):
    write_folder(Path("clip"))
    under = [word for condition in Under for word in ("--under", condition.value)]
    evaluate("clip", "--json", "clean.json")
    evaluate("clip", "--json", "all.json", *under)
    evaluate("clip", "--json", "one.json", "--under", "occlusion")
    clean, every, one = map(read_json, ("clean.json", "all.json", "one.json"))
    assert every["median_iou"] == clean["median_iou"]
    assert len({s["median_iou"] for s in (clean, *every["under"].values())}) == 5
    assert one["under"]["occlusion"] == every["under"]["occlusion"]


def test_occlusion_changes_instrument_pixels_only_in_every_labelled_frame():
    occlude, rng = make_condition("occlusion"), np.random.default_rng(0)
    for index in range(25):
        rgb = rng.integers(0, 256, (96, 128, 3), np.uint8)
        changed = (occlude(Frame("", rgb, None, False, LABEL), index) != rgb).any(axis=2)
        assert changed.any() and not changed[np.kron(LABEL, np.ones((2, 2))) == 0].any()
    with pytest.raises(ToolsegError, match="occlusion, smoke"):
        make_condition("rain")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.links = [], "", []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_names_stay_text(evaluate):
    name = '<script>[bold] :cat: & "é" {{ 7 }}'
    write_folder(Path(name), 9)
    Path("report.html").write_text("an earlier report")
    result = evaluate(name, "--report", "report.html", "--under", "smoke", "--overwrite")
    page = Page("report.html")
    assert name in result.out and page.text.count(name) == 2 and "script" not in page.tags
    assert page.tags.count("polyline") == 2 and page.tags.count("figure") == 6
    assert all(link.startswith("data:image/jpeg;base64,") for link in page.links)


def test_labels_that_show_no_instrument_give_no_iou(evaluate):
    write_folder(Path("clip"), 1, {0: EMPTY})
    assert evaluate("clip", "--json", "s.json", "--report", "r.html").code == 0
    scores = read_json("s.json")
    assert scores["median_iou"] is None and scores["false_positive_frames"] == 1
    assert "there is no IoU" in Page("r.html").text


def test_only_the_worst_frames_are_kept():
    worst, rgb = WorstFrames(2), np.zeros((48, 64, 3), np.uint8)
    for width in (30, 10, 45, 20, 40, 5):
        mask = LABEL * (np.arange(64) < width + 1)
        for kind, label in (("tool", LABEL), ("empty", EMPTY)):
            frame = Frame(f"{kind}{width}", rgb, None, False, label)
            worst.offer(frame, mask, score_frame(mask, label))
    assert [frame.name for frame in worst.frames] == ["tool5", "tool10", "empty45"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("clip missing", "missing does not exist"),
        ("clip bare", "bare has no labels"),
        ("clip --model old", "old"),
        ("clip --under rain", "occlusion"),
        ("clip --report old", "--overwrite"),
        ("clip --report old/r.html", "old"),
        ("clip --report bare", "is a folder"),
        ("clip --report new/s.json", "both name"),
        ("clip --overwrite --report clip/ground_truth/frame0.png", "is an input"),
        ("clip --overwrite --report model", "is an input"),
    ],
)
def test_bad_input_gives_one_line_before_any_work(
    evaluate, tiny_model, monkeypatch, arguments, cause
):
    write_folder(Path("clip"), 1)
    write_folder(Path("bare"), 1, labels={})
    Path("old").write_text("precious")
    Path("model").hardlink_to(tiny_model)
    before = sorted(Path().rglob("*"))
    monkeypatch.setattr(Segmenter, "predict_frame", lambda *_: pytest.fail("the network ran"))
    result = evaluate("--json", "new/s.json", *arguments.split())
    assert result.code != 0 and cause in result.err and result.err.count("\n") == 1
    assert sorted(Path().rglob("*")) == before


def test_labels_that_are_all_damaged_are_an_error(evaluate):
    write_folder(Path("clip"), 1)
    Path("clip/ground_truth/frame0.png").write_text("not a mask")
    result = evaluate("clip", "--json", "s.json")
    assert result.code == 1 and "no readable label" in result.err and not Path("s.json").exists()


def test_a_bag_is_scored_on_the_masks_that_segment_writes(evaluate, toolseg, tiny_model):
    write_bag(Path("bag"), frames=6, seed=0, size=(64, 48))
    assert toolseg("segment", "bag", "--out", "out", "--model", tiny_model).code == 0
    # Against its own masks, a model is perfect only if both commands see the same windows.
    assert evaluate("bag", "--labels", "out/masks", "--json", "own.json").code == 0
    assert evaluate("bag", "--json", "truth.json").code == 0
    own, truth = (read_json(name)["recordings"][0]["frames"] for name in ("own.json", "truth.json"))
    assert [frame["iou"] for frame in own] == [100] * 6
    assert [frame["name"] for frame in truth] == sorted(p.stem for p in Path("out/masks").iterdir())
    assert all(frame["iou"] < 100 for frame in truth)


def test_class_chooses_the_instrument_among_several(evaluate):
    classes = np.where(LABEL, 6, 5 * (np.arange(64) < 55)).astype(np.uint8)
    write_folder(Path("clip"), 2, dict.fromkeys(range(2), classes))
    write_folder(Path("plain"), 2)
    assert "--class" in evaluate("clip").err
    assert evaluate("clip", "--class", "6", "--json", "a.json").code == 0
    evaluate("plain", "--json", "b.json")
    assert read_json("a.json")["mean_iou"] == read_json("b.json")["mean_iou"]


def test_one_recordings_store_does_not_label_another(evaluate):
    for seed, name in enumerate("pq"):
        write_folder(Path(name), 2, labels={}, seed=seed)
    Store(Path("p")).put("frame0", LABEL, Origin.PERSON, "cvat")
    assert evaluate("p", "--labels", "p_labels").code == 0
    for recordings in (["p", "q"], ["q"]):
        result = evaluate(*recordings, "--labels", "p_labels", "--json", "s.json")
        assert result.code == 1 and result.err.count("\n") == 1 and not Path("s.json").exists()


def test_the_models_own_masks_are_told_from_labels_even_when_saved_again(evaluate, tiny_model):
    masks = stepped_masks(tiny_model, write_folder(Path("clip"), 3))
    for number in (0, 1):
        cv2.imwrite(f"clip/ground_truth/frame{number}.png", masks[number])
    result = evaluate("clip", "--class", 255, "--json", "scores.json")
    assert "Labels that equal the model's mask in every pixel: 2." in result.out
    assert read_json("scores.json")["labels_equal_to_masks"] == 2
