import errno
import json
import re
import shutil
import time

import cv2
import numpy as np
import pytest
import torch
from scipy.io import savemat
from support.bags import mask, picture, save_image
from support.label_files import Store
from support.networks import random_network, random_stream, tiny_transformer
from support.training import write_config, write_folder
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.summary.writer.record_writer import RecordWriter

from toolseg_ros import Segmenter
from toolseg_ros.labels import Origin
from toolseg_ros.models import OUTPUTS, STARTER, ModelFile
from toolseg_ros.models.network import Network
from toolseg_ros.simulation import write_bag
from toolseg_ros.stream import JointLayout
from toolseg_ros.training import loop
from toolseg_ros.training import train as pipeline
from toolseg_ros.training.config import PRESETS, load_config
from toolseg_ros.training.segmentation import loss
from toolseg_ros.training.weights import grow

pytestmark = pytest.mark.slow

NO_CPC = {"image_cpc": False, "kinematic_cpc": False}
UNET = {"widths": [4, 8], "size": [32, 32]}
PAPER = {"preset": "paper-small", "model": UNET, "stages": [{"steps": 2, "batch_size": 1}]}
VARIANTS = {
    "ternaus": {"preset": "ternaus", "model": {"widths": [4] * 5}},
    "3D U-Net": PAPER | {"model": UNET | NO_CPC},
    "occlusion": PAPER | {"model": UNET | NO_CPC, "augment": {"occlusion": 1}},
    "image CPC": PAPER | {"model": UNET | {"kinematic_cpc": False}},
    "both CPC": PAPER,
    "averaging": PAPER | {"model": UNET | {"fusion": "average"}},
    "bottleneck noise": PAPER | {"bottleneck_noise": 0.3},
    "cross-consistency": PAPER | {"consistency": 1},
    "live": {"consistency": 1, "stages": [{"steps": 2, "batch_size": 2, "self_labels": 0.5}]},
    "live, with parts": {"bf16": True, "model": {"outputs": list(OUTPUTS), "detail": 4}},
    "live, no temporal layers": {"model": {"spans": [1, 1, 1, 1]}},
}


@pytest.fixture
def train(toolseg, tmp_path):
    """Train a quick recipe, and return the command's result with `.model` if it wrote one."""

    def run(*arguments, out="model", **settings):
        config = write_config(tmp_path / "config.yaml", **settings)
        result = toolseg("train", *arguments, "--config", config, "--out", tmp_path / out)
        result.model = ModelFile.read(tmp_path / out) if result.code == 0 else None
        return result

    return run


def scalars(folder, tag):
    return [event.value for event in EventAccumulator(str(folder)).Reload().Scalars(tag)]


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_is_valid(preset):
    assert load_config(preset).stages


def test_a_preset_that_is_left_blank_is_the_default_one(tmp_path):
    (tmp_path / "blank.yaml").write_text("preset:\nseed: 3\n")
    assert load_config(str(tmp_path / "blank.yaml"), "finetune") == load_config("finetune", seed=3)


@pytest.mark.parametrize("settings", VARIANTS.values(), ids=VARIANTS)
def test_each_variant_trains_from_a_bag_and_then_segments(train, bags, tmp_path, settings):
    result = train(bags[0], **settings)
    assert result.code == 0, result.err
    assert "final weights" in result.err
    picture = np.full((48, 60, 3), 99, np.uint8)
    assert Segmenter.load(tmp_path / "model").step(picture).shape == (48, 60)


@pytest.mark.parametrize(
    "change", [{"bottleneck_noise": 0.3}, {"consistency": 5}, {"seed": 1}], ids=str
)
def test_a_seed_repeats_a_run_and_each_setting_changes_it(train, bags, change):
    runs = enumerate([{}, {}, change])
    first, again, changed = (train(bags[0], out=str(n), **PAPER, **c).model for n, c in runs)
    assert first.checksum() == again.checksum() != changed.checksum()


def test_it_learns_and_keeps_the_weights_that_validate_best(train, toolseg, bags, tmp_path):
    stages = [
        {"steps": 60, "batch_size": 4, "frames": 1, "learning_rate": 0.01},
        {"steps": 4, "batch_size": 2, "frames": 1, "learning_rate": 0.5},  # ruins them
    ]
    model = {"network": "ternaus", "widths": [8] * 5, **NO_CPC}
    augment = {"colour": 0, "degrade": 0}
    result = train(*bags, stages=stages, model=model, augment=augment)
    assert "Holding out seed_2" in result.err
    assert result.model.spec.provenance["recordings"] == ["seed_1"]
    toolseg("evaluate", bags[1], "--model", tmp_path / "model", "--json", tmp_path / "json")
    ruined = scalars(tmp_path / "model.run", "held out/segmentation 2 of 2")[-1]
    assert json.loads((tmp_path / "json").read_text())["median_iou"] > 40 > ruined


def test_the_kinematic_cpc_beats_chance_on_held_out_motion(toolseg, bags, tmp_path):
    config = write_config(tmp_path / "config.yaml", simulation=0.5, cpc={"steps": 250})
    arguments = ["--encoder", "kinematic", "--config", config, "--out", tmp_path / "z_k"]
    assert "chance is 50%" in toolseg("pretrain", bags[0], *arguments).err
    scores = ModelFile.read(tmp_path / "z_k", "encoders").spec.provenance["held_out_scores"]
    assert scores["kinematic CPC"] > 60


def test_an_encoder_pre_trained_without_labels_is_reused(train, toolseg, bags, tmp_path):
    unlabelled = [write_folder(tmp_path / name, 70, (), scene) for scene, name in enumerate("ab")]
    arguments = ["--config", write_config(tmp_path / "config.yaml"), "--out", tmp_path / "z_f"]
    assert "image CPC, step 2: held-out" in toolseg("pretrain", *unlabelled, *arguments).err
    result = train(bags[0], "--val", bags[1], "--encoders", tmp_path / "z_f")
    assert "kinematic CPC" in result.err and "image CPC" not in result.err
    for name, weights in ModelFile.read(tmp_path / "z_f", "encoders").weights.items():
        np.testing.assert_allclose(result.model.weights[name], weights, atol=2e-3)


def test_fine_tuning_keeps_the_models_shape_and_compares_with_it(train, bags, tiny_model):
    result = train(bags[0], "--val", bags[1], "--from", tiny_model, model={"widths": [16] * 4})
    assert result.model.spec.architecture == ModelFile.read(tiny_model).spec.architecture
    assert " before, " in result.err and "CPC" not in result.err


RUINOUS = [{"steps": 4, "batch_size": 2, "frames": 1, "learning_rate": 0.5}]


def test_fine_tuning_warns_when_it_has_made_things_worse(train, bags):
    result = train(bags[0], "--val", bags[1], "--from", "starter", stages=RUINOUS, keep_best=False)
    assert " before, " in result.err and "the new model is worse" in result.err


def test_fine_tuning_in_place_never_loses_the_better_model(train, bags, tmp_path):
    model = shutil.copy(STARTER, tmp_path / "model")
    write_bag(tmp_path / "val", frames=2, seed=4, size=(200, 150))
    arguments = [bags[0], "--val", tmp_path / "val", "--from", model, "--overwrite"]
    kept = train(*arguments, stages=RUINOUS)
    assert "keeps the starting weights" in kept.err
    assert kept.model.checksum() == ModelFile.read(STARTER).checksum()
    refused = train(*arguments, stages=RUINOUS, keep_best=False)
    assert refused.code == 1 and "does not replace" in refused.err
    assert ModelFile.read(model).checksum() == ModelFile.read(STARTER).checksum()


def test_train_and_evaluate_give_one_score(train, toolseg, bags, tmp_path):
    write_bag(tmp_path / "val", frames=12, seed=4, size=(200, 150))
    result = train(bags[0], "--val", tmp_path / "val", "--from", "starter", steps=1)
    toolseg("evaluate", tmp_path / "val", "--json", tmp_path / "json")
    before = float(re.search(r"([\d.]+) before", result.err)[1])
    scores = json.loads((tmp_path / "json").read_text())
    assert before == pytest.approx(scores["median_iou"], abs=0.06)


def test_a_copy_of_what_is_or_was_trained_on_cannot_validate(train, tmp_path):
    first, other = write_folder(tmp_path / "first"), write_folder(tmp_path / "other", scene=2)
    copy = shutil.copytree(first, tmp_path / "copy")
    for path in list(copy.glob("images/*")):
        cv2.imwrite(str(path.with_suffix(".jpg")), cv2.imread(str(path)))
        path.unlink()
    for arguments in ([first, "--val", copy], [first, copy]):
        assert "shows the same pictures as" in train(*arguments).err
    assert train(first).code == 0
    again = train(other, "--val", copy, "--from", tmp_path / "model", out="again")
    assert again.code == 1 and "was trained on" in again.err
    assert train(copy, "--val", other, "--from", tmp_path / "model", out="again").code == 0


@pytest.mark.parametrize("out", ["run/images/2.png", "run/ground_truth/2.png", "config.yaml"])
def test_the_model_never_replaces_an_input(train, tmp_path, out):
    result = train(write_folder(tmp_path / "run"), "--overwrite", out=out)
    assert result.code == 1 and len(result.err.splitlines()) == 1
    assert b"toolseg-model" not in (tmp_path / out).read_bytes()


def test_the_model_never_replaces_its_bag(train, bags, tmp_path):
    bag = shutil.copytree(bags[0], tmp_path / "bag")
    [file] = bag.glob("*.mcap")
    before = file.read_bytes()
    assert train(bag, "--overwrite", out=file).code == 1
    assert file.read_bytes() == before


def test_a_full_disk_is_one_line(train, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(RecordWriter, "write", full)
    result = train(write_folder(tmp_path / "run"))
    assert result.code == 1 and "no room" in result.err.splitlines()[-1]
    assert "Traceback" not in result.err


def test_a_model_grows_parts_and_starts_from_the_same_mask(tiny_model):
    file = ModelFile.read(tiny_model)
    larger = file.spec.architecture.model_copy(update={"outputs": OUTPUTS, "detail": 4})
    inputs = [torch.tensor(x)[None] for x in random_stream(3)]
    before, after = Network.from_file(file)(*inputs), grow(file, larger)(*inputs)
    assert after.shape[2] == len(OUTPUTS)
    torch.testing.assert_close(after[:, :, :1], before, atol=1e-4, rtol=0)


def test_accurate_trains_on_encoded_views_and_then_teaches(
    train, bags, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.setattr("toolseg_ros.models.accurate.load_transformer", tiny_transformer)
    model = {"network": "accurate", "outputs": list(OUTPUTS), **NO_CPC}
    stage = {"steps": 2, "batch_size": 2, "frames": 1}
    teacher = train(bags[0], out="teacher", model=model, stages=[stage | {"views": 4}])
    assert not any("encoder" in name for name in teacher.model.weights)
    assert not (tmp_path / "teacher.run/scratch").exists()
    folder = write_folder(tmp_path / "run")
    stage |= {"self_labels": 0.9}
    alone = train(folder, "--from", tiny_model, out="alone", stages=[stage])
    stage |= {"teacher": str(tmp_path / "teacher")}
    taught = train(folder, "--from", tiny_model, out="taught", stages=[stage])
    assert taught.model.checksum() != alone.model.checksum()


@pytest.mark.parametrize("frozen", [True, False])
def test_a_stage_can_keep_the_norms_statistics(train, bags, tiny_model, frozen):
    stage = {"steps": 1, "batch_size": 2, "frames": 1, "frozen_norms": frozen}
    before = ModelFile.read(tiny_model).halved().weights
    after = train(bags[0], "--from", tiny_model, stages=[stage]).model.weights
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed and any("running_mean" in name for name in changed) != frozen


def test_fine_tuning_holds_nothing_out_unasked(train, tiny_model, tmp_path):
    result = train(*(write_folder(tmp_path / name) for name in "ab"), "--from", tiny_model)
    assert result.model.spec.provenance["recordings"] == ["a", "b"]


def test_fine_tuning_holds_out_the_end_of_a_single_recording(train, tiny_model, tmp_path):
    path = tmp_path / "run"
    for number in range(20):
        save_image(path / f"images/{number}.png", picture(number, (64, 64)))
        if number % 2 == 0:
            save_image(path / f"ground_truth/{number}.png", mask(number, (64, 64)))
    result = train(path, "--from", tiny_model)
    assert "Holding out run from frame 13" in result.err and "of 3 held-out labels" in result.err
    assert result.model.spec.provenance["labels"] == 7
    few = train(path, "--from", tiny_model, "--frames", ":14", out="few")
    assert "too few labels to tell" in few.err and few.model.spec.provenance["labels"] == 7


def test_plain_masks_are_learnt_with_the_parts_that_a_model_sees(train, tmp_path, monkeypatch):
    random_network(outputs=OUTPUTS).to_file().write(base := tmp_path / "base")
    known = []

    def spy(logits, parts, measure=loss.parts_loss):
        known.append(bool(parts.any()))
        return measure(logits, parts)

    monkeypatch.setattr(loss, "parts_loss", spy)
    folder, stage = write_folder(tmp_path / "run"), {"steps": 1, "batch_size": 2, "frames": 1}
    train(folder, "--from", base, out="tuned", stages=[stage], simulation=0)
    for out, teacher in [("taught", str(base)), ("alone", None)]:
        stages = [stage | {"parts_teacher": teacher}]
        train(folder, out=out, stages=stages, model={"outputs": list(OUTPUTS), **NO_CPC})
    assert known == [True, True, False]


def test_model_labelled_frames_are_trained_on_and_never_scored(train, tmp_path):
    made, drawn = write_folder(tmp_path / "made", labelled=()), write_folder(tmp_path / "drawn")
    Store(made).put("1", np.zeros((64, 64), np.uint8), Origin.MODEL, "test")
    assert "3 (1 model-labelled)" in train(drawn, made, tmp_path / "made_labels").err
    assert "but model-labelled ones" in train(drawn, "--val", made, out="other").err


def test_a_stem_with_no_imagenet_weights_is_trained(train, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "load_imagenet", lambda _: False)
    folder = write_folder(tmp_path / "folder")
    failed, unwanted = (train(folder, out=str(wish), imagenet=wish).model for wish in (True, False))
    assert failed.checksum() == unwanted.checksum()


def test_labels_are_needed_in_only_one_recording(train, tmp_path):
    unlabelled = write_folder(tmp_path / "unlabelled", labelled=())
    result = train(unlabelled, write_folder(tmp_path / "labelled"))
    assert result.model.spec.provenance["recordings"] == ["unlabelled", "labelled"]
    assert not result.model.spec.architecture.kinematic_cpc and "no joints" in result.err


def test_the_layout_comes_from_the_recordings_or_the_configuration(train, tmp_path):
    folder = write_folder(tmp_path / "folder")
    rows = [f"{number},0.{number},0.1" for number in range(6)]
    (folder / "joints.csv").write_text("\n".join(["frame,PSM1/yaw,PSM3/yaw", *rows]))
    assert train(folder).model.spec.channels == ("PSM1/yaw", "PSM3/yaw")
    assert train(folder, out="other", joints=["PSM3/yaw"]).model.spec.channels == ("PSM3/yaw",)


def test_the_ucl_layout_trains_with_the_channels_of_its_file(train, tmp_path):
    folder = write_folder(tmp_path / "Video_01")
    rows = {"joint_values1": 6, "jaw_values1": 1, "joint_values3": 6, "jaw_values3": 1}
    rng = np.random.default_rng(0)
    savemat(folder / "kinematic.mat", {k: rng.random((n, 30)) / 2 for k, n in rows.items()})
    assert train(folder, **PAPER).model.spec.layout == JointLayout.of_arms("PSM1", "PSM3")


def test_a_time_budget_sets_the_schedule(train, bags, tmp_path, monkeypatch):
    """On a clock where each step takes a second, 57 are shared out and 3 left to wrap up."""
    factors, origin = [], time.monotonic()
    factor = loop.learning_rate_factor
    monkeypatch.setattr(time, "monotonic", lambda: origin + len(set(factors)))
    steps = iter(range(10**6))

    def timed_step(trainer, *arguments, step=loop.Trainer._step):
        factors.append((next(steps), trainer.state.phase, factor(trainer.state.progress)))
        step(trainer, *arguments)

    monkeypatch.setattr(loop.Trainer, "_step", timed_step)
    stages = [{"share": share, "frames": 1, "batch_size": 2} for share in (2, 1)]
    assert train(bags[0], "--minutes", 1, stages=stages, model=NO_CPC).code == 0
    for task, length in enumerate((38, 19)):
        rates = [rate for _, number, rate in factors if number == task]
        assert len(rates) == length
        assert max(rates) > 0.95 and rates[-1] < 0.02


def test_an_interrupted_run_resumes_to_the_same_weights(train, bags, tmp_path, monkeypatch):
    whole = train(bags[0], out="whole", steps=6).model

    def interrupted_step(trainer, *arguments, step=loop.Trainer._step):
        if trainer.state.total_steps == 7:
            raise KeyboardInterrupt
        step(trainer, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop.Trainer, "_step", interrupted_step)
        assert train(bags[0], steps=6).code == 130
    assert not (tmp_path / "model").exists()
    assert "other settings" in train(bags[0], steps=7).err
    resumed = train(bags[0], steps=6)
    assert "Resuming from step 7" in resumed.err
    assert resumed.model.checksum() == whole.checksum()
    assert not list(tmp_path.glob("*.run/checkpoint.pt"))


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["missing"], {}, "missing does not exist"),
        (["bare"], {}, "no labels in bare"),
        (["good", "--val", "bare"], {}, "bare has no labels"),
        (["good", "--val", "good"], {}, "both for training and with --val"),
        (["good", "--from", "config.yaml"], {}, "not a model file"),
        (["good", "--minutes", "-1"], {}, "--minutes"),
        (["good", "--minutes", "nan"], {}, "--minutes"),
        (["good", "--device", "tpu"], {}, "unknown device"),
        (["good"], {"stepz": 3}, "stepz"),
        (["good"], {"stages": [{"augment": {"smoak": 1}}]}, "no augmentation is named smoak"),
        (["good"], {"preset": "papre"}, "choose from accurate, adapt, finetune, live, paper"),
        (["good"], {"model": {"size": [100, 64]}}, "multiple of 32"),
        (["good"], {"model": {"encoder": "nonsense"}}, "no encoder named nonsense"),
        (["good"], {"joints": ["PSM1/elbow"]}, "PSM1/elbow"),
    ],
)
def test_bad_input_is_one_line_and_no_output(
    train, tmp_path, monkeypatch, arguments, settings, cause
):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "good")
    write_folder(tmp_path / "bare", labelled=())
    result = train(*arguments, **settings)
    assert result.code != 0
    assert len(result.err.splitlines()) == 1 and cause in result.err
    assert {path.name for path in tmp_path.iterdir()} == {"good", "bare", "config.yaml"}


def test_a_model_is_replaced_only_when_asked(train, tmp_path):
    folder = write_folder(tmp_path / "folder")
    (tmp_path / "model").write_text("a week of training")
    assert "--overwrite" in train(folder).err
    assert (tmp_path / "model").read_text() == "a week of training"
    assert train(folder, "--overwrite").code == 0
