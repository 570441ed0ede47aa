from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from scipy.stats import ttest_rel

from toolseg_ros.ablation import plot
from toolseg_ros.ablation.data import Data, Source
from toolseg_ros.ablation.plan import load_plan
from toolseg_ros.ablation.study import Result, Run, Study
from toolseg_ros.ablation.table import write_table
from toolseg_ros.evaluation import FrameScore, summarise
from toolseg_ros.recordings import ReadOptions

# Made-up IoUs for each seed, and what occlusion takes from them.
FIGURES = {
    "ternaus": ([85, 86, 87.5], 5),
    "unet": ([80, 81, 82], 5),
    "unet-occlusion": ([79, 80.2, 81], 1),
    "image-cpc": ([83, 80, 84], 5),
    "both-cpc": ([83, 84.5, 85], 5),
    "noise": ([90, 91], 5),
}
ODD_LABEL = r"<script>$\odd$ & co"


def summaries(median):
    """Two recordings whose medians average to `median`, and one with no instrument."""
    frames = [[median - 4, median - 2, median], [median + 2], [None]]
    return [summarise(FrameScore(iou, iou, iou, 0) for iou in each) for each in frames]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    source = Source(Path("<b>|rig"), ReadOptions(), "digest", 10, 10, has_joints=True)
    plan = load_plan("small")
    plan.rows["consistency"] = plan.rows["consistency"].model_copy(update={"label": ODD_LABEL})
    study = Study(plan, Data([source], [source]), tmp_path_factory.mktemp("t"), False)
    for row, (medians, loss) in FIGURES.items():
        for seed, median in enumerate(medians):
            scores = {"clean": summaries(median), "occlusion": summaries(median - loss)}
            Result(
                row=row,
                seed=seed,
                scores={"blocks": scores, "causal": scores},
                imagenet=False if row == "ternaus" else None,
                cpc_accuracy={"image CPC": 50 + seed, "kinematic CPC": 80 + seed},
                trained_on="CPU",
                settings=study.settings(Run(row, seed)),
            ).write(study.result_path(Run(row, seed)))
    write_table(study)
    return study


def cells(study, first):
    lines = (study.out / "ablation.md").read_text("utf-8").splitlines()
    line = next(line for line in lines if line.startswith(f"| {first} |"))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_means_and_spreads_stand_beside_the_papers_figures(study):
    expected = ["3 of 3", "81.0 ± 1.0", "90.42", "1.0 ± 0.0", "7.49", "76.0 ± 1.0", "88.78"]
    assert cells(study, "3D U-Net")[1:] == expected
    assert cells(study, "TernausNet (random start)")[3] == "76.67"
    assert cells(study, "3D U-Net + bottleneck noise")[1] == "2 of 3"


@pytest.mark.parametrize(
    ("claim", "paper", "verdict"),
    [
        ("Both CPC encoders help", "+2.79", "Shows"),
        ("Image CPC helps", "+1.44", "Does not show"),
        ("The 3D U-Net beats TernausNet", "+13.75", "The opposite shows"),
        ("Occlusion training lessens the drop", "+1.33", "Shows"),
        ("Bottleneck noise helps", "it does not", "Not finished"),
        ("The 3D U-Net beats the UCL-like row", "+1.93", "Not tested: it needs --calibration"),
    ],
)
def test_verdicts(study, claim, paper, verdict):
    assert cells(study, claim)[1::2] == [paper, verdict]


def test_the_interval_is_that_of_a_paired_t_test(study):
    low, high = ttest_rel(FIGURES["both-cpc"][0], FIGURES["unet"][0]).confidence_interval()
    assert cells(study, "Both CPC encoders help")[2] == f"+3.17 ({low:+.2f} to {high:+.2f})"


def test_the_page_says_what_is_missing_and_keeps_names_as_text(study):
    page = (study.out / "ablation.md").read_text("utf-8")
    assert "Unfinished: 17 of 36 runs" in page
    assert "From a random start it is a weak baseline" in page
    assert "Left out, as it needs --calibration:** UCL-like" in page
    assert r"Scored on: \<b\>\|rig (10 frames, 10 labels)" in page


def test_the_page_says_which_encoder_has_learnt_little(study):
    lines = (study.out / "ablation.md").read_text("utf-8").splitlines()
    image, kinematic = (line for line in lines if line.startswith("- Held-out accuracy"))
    assert "image CPC: 51.0 ± 1.0% (chance is 50%). **It has learnt little" in image
    assert kinematic.endswith("kinematic CPC: 81.0 ± 1.0% (chance is 50%)")


def test_the_plot_has_a_dot_for_each_score(study):
    results = study.results()
    figure = plot.draw([study.line(name, results) for name in study.plan.rows], "")
    clean, occluded = (
        [tuple(dot) for line in axes.lines if line.get_marker() == "o" for dot in line.get_xydata()]
        for axes in figure.axes
    )
    assert len(clean) == len(occluded) == 17 * 2
    # The first is TernausNet's, in blocks, in the upper half of the top row.
    assert (clean[0], occluded[0]) == ((85, -0.2), (80, -0.2))


def test_the_plot_keeps_labels_as_text(study):
    texts = [each.text for each in ElementTree.parse(study.out / "ablation.svg").iter()]
    assert f"{ODD_LABEL}, 96x64" in texts
    assert "UCL-like: projected arms (prior trained elsewhere): left out" in texts


def test_rows_that_need_joints_are_left_out_without_them(study):
    bare = [replace(study.data.scored[0], has_joints=False)]
    study = replace(study, data=Data(study.data.training, bare))
    left_out = {name for name in study.plan.rows if study.left_out(name)}
    assert left_out == {"ucl", "both-cpc", "both-average", "both-occlusion", "both-shuffled"}
    assert list(study.encoder_configs(Run("live", 0))) == ["image_cpc"]
