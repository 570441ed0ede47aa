"""The shipped models, through `toolseg evaluate`. Each bound is about a point under its score."""

import json
import shutil

import pytest
from huggingface_hub import try_to_load_from_cache

from toolseg_ros.models.accurate import REPOSITORY, REVISION
from toolseg_ros.simulation import write_bag

pytestmark = pytest.mark.slow

LEAST = {
    "endovis_5": {"mean_iou": 88.0, "median_iou": 89.1, "jaw_recall": 91.7, "part_iou": 58.5},
    "grey_1": {"mean_iou": 86.8, "median_iou": 87.8},
    "grey_2": {"mean_iou": 82.6, "median_iou": 86.5},
}


@pytest.fixture
def evaluate(toolseg, tmp_path):
    def scores(recording, model="starter"):
        path = tmp_path / f"{model}.json"
        result = toolseg("evaluate", recording, "--model", model, "--json", path)
        assert result.code == 0, result.err
        return json.loads(path.read_text())

    return scores


def copy_frames(source, target, chosen):
    for layer in ("images", "ground_truth"):
        (target / layer).mkdir(parents=True)
        files = sorted((source / layer).iterdir())
        for number in chosen:
            shutil.copyfile(files[number], target / layer / files[number].name)
    return target


def test_it_finds_simulated_instruments(evaluate, tmp_path):
    write_bag(tmp_path / "bag", frames=12, seed=5, size=(320, 240))
    assert evaluate(tmp_path / "bag")["mean_iou"] >= 93


@pytest.mark.parametrize("name", LEAST)
def test_it_finds_real_instruments(evaluate, real_data, name):
    scores = evaluate(real_data / "val" / name)
    assert not {key: scores[key] for key, least in LEAST[name].items() if scores[key] < least}
    assert scores["trained_on_frames"] == 0


def test_it_marks_next_to_nothing_in_empty_scenes_that_it_has_not_seen(
    evaluate, real_data, tmp_path
):
    kept_out = [0, 1, 2, 7, 8, 11, 12, 14, 17, 19, 21, 23]
    scores = evaluate(copy_frames(real_data / "no_instrument", tmp_path / "empty", kept_out))
    assert scores["false_positive_area"] < 0.1 and scores["trained_on_frames"] == 0


def test_it_knows_what_it_was_trained_on(evaluate, real_data, tmp_path):
    recording = copy_frames(real_data / "train/grey_4", tmp_path / "seen", range(3))
    assert evaluate(recording)["trained_on_frames"] == 3


def test_the_accurate_model_is_more_accurate(evaluate, real_data, tmp_path):
    if not try_to_load_from_cache(REPOSITORY, "model.safetensors", revision=REVISION):
        pytest.skip(f"{REPOSITORY} has not been downloaded")
    sample = copy_frames(real_data / "val/endovis_5", tmp_path / "sample", range(0, 225, 15))
    assert evaluate(sample, "accurate")["mean_iou"] >= max(evaluate(sample)["mean_iou"] + 1, 89)
