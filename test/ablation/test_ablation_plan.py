import pytest

from toolseg_ros.ablation.plan import SIZES, load_plan
from toolseg_ros.errors import ToolsegError


def flat(config, prefix=""):
    for key, value in config.items():
        if isinstance(value, dict):
            yield from flat(value, f"{key}.")
        else:
            yield prefix + key, value


@pytest.mark.parametrize("size", SIZES)
def test_thirteen_rows_get_equal_steps_and_keep_their_last_weights(size):
    plan = load_plan(size)
    assert (len(plan.rows), plan.seeds) == (13, 3)
    for row in plan.rows.values():
        config = plan.config(row, seed=2)
        assert sum(stage.steps for stage in config.stages) == plan.steps
        assert (config.seed, config.keep_best, config.simulation) == (2, False, 0)


@pytest.mark.parametrize(
    ("row", "other", "difference"),
    [
        ("unet-occlusion", "unet", {"augment.occlusion"}),
        ("image-cpc", "unet", {"model.image_cpc"}),
        ("both-cpc", "image-cpc", {"model.kinematic_cpc"}),
        ("both-average", "both-cpc", {"model.fusion"}),
        ("both-occlusion", "both-cpc", {"augment.occlusion"}),
        ("both-shuffled", "both-cpc", set()),
        ("noise", "unet", {"bottleneck_noise"}),
        ("consistency", "unet", {"consistency"}),
        ("live-flat", "live", {"model.spans"}),
    ],
)
def test_compared_rows_differ_in_one_setting(row, other, difference):
    plan = load_plan("full")
    ours, theirs = (dict(flat(plan.config(plan.rows[n], 0).model_dump())) for n in (row, other))
    assert {key for key in ours if ours[key] != theirs[key]} == difference


def test_a_file_changes_a_size_and_adds_a_row(tmp_path):
    path = tmp_path / "mine.yaml"
    text = "\ufeffpreset: full\r\nseeds: 5\r\nrows: {mine: {label: M, changes: {consistency: 2}}}"
    path.write_bytes(text.encode())
    plan = load_plan(str(path))
    config = plan.config(plan.rows["mine"], 0)
    assert (len(plan.rows), plan.seeds) == (14, 5)
    assert (config.consistency, config.model.size) == (2, (320, 256))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("step: 5", "step: Extra inputs"),
        ("preset: huge", "small, full"),
        ("rows: {../up: {label: Up}}", "should match pattern"),
        ("rows: {unet: {family: vit}}", "'vit' is not one of paper, ternaus, live"),
        ("claims: [{text: T, row: unet, above: vit}]", "'vit' is not one of ternaus"),
    ],
)
def test_a_bad_plan_names_its_fault(tmp_path, text, cause):
    (tmp_path / "plan.yaml").write_text(text)
    with pytest.raises(ToolsegError, match=cause):
        load_plan(str(tmp_path / "plan.yaml"))
