import hashlib
import json
import shutil
import signal
from pathlib import Path
from unittest import mock

import cv2
import pytest
from support.labelled_folders import write_folder

from toolseg_ros.ablation import data as ablation_data
from toolseg_ros.ablation.plan import Simulation
from toolseg_ros.cli.main import run
from toolseg_ros.inference.calibrated_arms import Prior
from toolseg_ros.models import ModelFile
from toolseg_ros.training import loop

pytestmark = pytest.mark.slow

ROWS = ("--row", "ucl", "--row", "unet", "--row", "both-cpc", "--row", "both-shuffled")


@pytest.fixture(scope="module")
def finished(tiny_plan, tmp_path_factory):
    """Four rows in simulation, run by two processes."""
    out = tmp_path_factory.mktemp("table")
    arguments = ["--out", str(out), "--config", str(tiny_plan), "--device", "cpu", "--jobs", "2"]
    assert run(["ablate", *arguments, *ROWS]) == 0
    return out


@pytest.fixture
def ablate(toolseg, tiny_plan):
    def run_ablate(out, *arguments, config=tiny_plan):
        return toolseg("ablate", "--out", out, "--config", config, "--device", "cpu", *arguments)

    return run_ablate


def model(out, name):
    [path] = (out / "models").glob(f"{name}.0.*.safetensors")
    return path


def result(out, row):
    return json.loads((out / "results" / f"{row}.0.json").read_text())


def own_data(finished):
    [home] = (finished / "simulation").iterdir()
    return "--train", home / "scene_1*", "--score", home / "scene_2000"


def test_each_run_leaves_a_versioned_result_and_a_line_in_the_table(finished):
    assert len(list((finished / "results").iterdir())) == 4
    assert result(finished, "unet")["version"] == 1
    assert set(result(finished, "unet")["scores"]) == {"blocks", "causal"}
    assert set(result(finished, "ucl")["scores"]) == {"causal"}
    page = (finished / "ablation.md").read_text("utf-8")
    assert "in simulation" in page
    assert "Unfinished: 4 of 13 runs" in page
    assert "(5 mm off, prior trained elsewhere) | 32x32 | 1 of 1 |" in page


def test_encoders_and_models_are_trained_once_and_never_on_what_is_scored(finished):
    logs = [len(list(folder.iterdir())) for folder in (finished / "models").glob("*.run")]
    assert logs == [1] * 5  # two encoders and three models: `ucl` borrows one
    true, shuffled = (ModelFile.read(model(finished, n)) for n in ("both-cpc", "both-shuffled"))
    provenance = true.spec.provenance
    assert (provenance["recordings"], provenance["held_out"]) == (["scene_1000"], [])
    assert (provenance["steps"], len(provenance["encoders"])) == (3, 2)
    assert provenance["encoders"] == shuffled.spec.provenance["encoders"]
    assert true.checksum() != shuffled.checksum()


def test_causal_scores_are_those_of_evaluate(finished, toolseg, tmp_path):
    scores, recording = tmp_path / "scores.json", own_data(finished)[-1]
    options = "--model", model(finished, "unet"), "--device", "cpu", "--under", "occlusion"
    assert toolseg("evaluate", recording, *options, "--json", scores).code == 0
    expected, causal = json.loads(scores.read_text()), result(finished, "unet")["scores"]["causal"]
    assert causal["clean"][0]["median_iou"] == pytest.approx(expected["median_iou"])
    assert causal["occlusion"][0] == pytest.approx(expected["under"]["occlusion"])
    assert expected["median_iou"] > 0


def test_finished_runs_are_skipped_even_in_another_place(finished, ablate, tmp_path):
    shutil.copytree(finished, tmp_path / "moved", ignore=shutil.ignore_patterns("models"))
    done = ablate(tmp_path / "moved", *ROWS)
    assert done.code == 0
    assert "Runs to do: 0, after 4 finished" in done.err
    assert not (tmp_path / "moved" / "models").exists()


def test_results_of_other_settings_or_data_are_refused(finished, ablate, tiny_plan, tmp_path):
    page = (finished / "ablation.md").read_bytes()
    (tmp_path / "longer.yaml").write_text(tiny_plan.read_text().replace("steps: 3", "steps: 4"))
    assert "in training settings:" in ablate(finished, config=tmp_path / "longer.yaml").err
    *training, _, scored = own_data(finished)
    shutil.copytree(scored, tmp_path / "edited")
    (tmp_path / "edited" / "ground_truth" / "000003.png").unlink()
    refused = ablate(finished, *training, "--score", tmp_path / "edited")
    assert refused.code == 1
    assert "unet.0.json differs from this run in scored recordings:" in refused.err
    assert (finished / "ablation.md").read_bytes() == page


def test_a_run_stopped_by_the_clock_resumes_and_takes_a_users_calibration(
    ablate, tmp_path, monkeypatch
):
    scenes = Simulation(size=(64, 48), training=1, scored=1, frames=3)
    [training], [scored] = ablation_data.simulate(scenes, tmp_path)
    ablation_data.simulated_calibrations(scenes, seed=0)[0].write(tmp_path / "rig.yaml")
    arguments = [tmp_path / "out", "--train", training, "--score", scored, "--row", "ucl"]
    arguments += ["--calibration", tmp_path / "rig.yaml"]
    save = loop.Trainer._save
    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(
            loop.Trainer, "_save", lambda self: (save(self), signal.raise_signal(signal.SIGALRM))
        )
        stopped = ablate(*arguments, "--minutes", 60)
    assert stopped.code == 0
    assert "The time is up" in stopped.err
    assert "from 0 of 13 runs" in stopped.out

    with mock.patch.object(Prior, "step", autospec=True, side_effect=Prior.step) as prior:
        resumed = ablate(*arguments)
    assert "Resuming from step 1." in resumed.err
    assert "from 1 of 13 runs" in resumed.out
    assert prior.call_count == 3 * 2  # clean and occluded
    assert ModelFile.read(model(tmp_path / "out", "unet")).spec.provenance["steps"] == 3


def test_a_released_result_opens_whole_and_is_never_mixed_with_new_ones(
    ablate, tmp_path, monkeypatch
):
    for module in ("study", "scheduler"):
        monkeypatch.setattr(f"toolseg_ros.ablation.{module}.__version__", "99")
    stored = json.loads((Path(__file__).parent / "released/unet.0.json").read_text())
    for seed, side in enumerate(("training", "scored")):
        write_folder(tmp_path / side, seed=seed)
        # As 0.3.0 identified a folder.
        files = [
            f for d in ("images", "ground_truth") for f in sorted(tmp_path.glob(f"{side}/{d}/*"))
        ]
        digest = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:16]
        stored["settings"][f"{side} recordings"] = [digest]
    out, data = tmp_path / "out", ("--train", tmp_path / "training", "--score", tmp_path / "scored")
    (out / "results").mkdir(parents=True)
    (out / "results/unet.0.json").write_text(json.dumps(stored))

    assert ablate(out, *data, "--row", "unet").code == 0
    page = (out / "ablation.md").read_text("utf-8")
    assert "with toolseg 0.3.0," in page
    assert "| 3D U-Net | 32x32 | 1 of 1 | 10.4 | 90.42 | 0.3 | 7.49 | 10.4 | 88.78 |" in page
    assert "would not compare" in ablate(out, *data, "--row", "noise").err
    swapped = "--train", tmp_path / "scored", "--score", tmp_path / "training"
    assert "in training recordings, scored recordings:" in ablate(out, *swapped).err
    assert [json.loads(path.read_text()) for path in out.glob("results/*")] == [stored]


def test_a_copy_that_was_encoded_again_is_not_scored(ablate, tmp_path):
    scenes = Simulation(size=(64, 48), training=1, scored=1, frames=3)
    [training], _ = ablation_data.simulate(scenes, tmp_path)
    copy = shutil.copytree(training, tmp_path / "copy")
    for path in list(copy.glob("images/*")):
        cv2.imwrite(str(path.with_suffix(".jpg")), cv2.imread(str(path)))
        path.unlink()
    refused = ablate(tmp_path / "out", "--train", training, "--score", copy)
    assert "shows the same pictures" in refused.err
    assert not (tmp_path / "out").exists()


def test_its_outputs_never_replace_or_join_its_inputs(ablate, tiny_plan, tmp_path):
    for seed, name in enumerate("ab"):
        write_folder(tmp_path / name, 1, seed=seed)
    data, out = ("--train", tmp_path / "a", "--score", tmp_path / "b"), tmp_path / "out"
    (out / "results").mkdir(parents=True)
    plan = shutil.copy(tiny_plan, out / "ablation.md")
    assert "ablation.md is an input" in ablate(out, *data, config=plan).err
    assert plan.read_text() == tiny_plan.read_text()
    assert "would become a part of" in ablate(tmp_path / "a/labels", *data).err


def test_a_failed_run_does_not_stop_the_others(ablate, tmp_path):
    for seed, name in enumerate("abc"):
        write_folder(tmp_path / name, seed=seed)
    data = "--train", tmp_path / "[ab]", "--score", tmp_path / "c"
    rows = "--row", "image-cpc", "--row", "both-cpc", "--row", "unet"
    done = ablate(tmp_path / "out", *data, *rows)
    assert done.code == 1
    assert "image-cpc.0 failed: the recordings are too short" in done.err
    assert "Leaving out the row both-cpc, as the recordings lack joints" in done.err
    assert [path.name for path in (tmp_path / "out" / "results").iterdir()] == ["unet.0.json"]
    provenance = ModelFile.read(model(tmp_path / "out", "unet")).spec.provenance
    assert provenance["recordings"] == ["a", "b"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--train a", "give both --train and --score"),
        ("--train a --score a", "is also in --train"),
        ("--train a --score copy", "is also in --train"),
        ("--train a --score a/images", "is also in --train"),
        ("--train a --score b copy", "unexpected extra argument"),
        ("--train a --score z*", "matches nothing"),
        ("--train a --score bare", "has no labels"),
        ("--train bare --score a", "has no labels"),
        ("--row vit", "choose from ternaus, ucl"),
        ("--minutes 0", "positive number"),
        ("--side-by-side left", "need --train and --score"),
        ("--out a", "not empty"),
    ],
)
def test_bad_requests_are_refused_before_any_work(ablate, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    for name, seed, labels in (("a", 0, None), ("copy", 0, None), ("b", 1, None), ("bare", 2, {})):
        write_folder(tmp_path / name, 1, labels, seed)
    words = arguments.split()
    refused = ablate(words[1]) if words[0] == "--out" else ablate("out", *words)
    assert refused.code != 0
    assert cause in refused.err
    assert not (tmp_path / "out").exists()
