"""The shipped model, through `toolseg evaluate`."""

import json

import pytest

from toolseg_ros.simulation import write_bag


def median_iou(toolseg, recording, folder):
    assert toolseg("evaluate", recording, "--json", folder / "scores.json").code == 0
    return json.loads((folder / "scores.json").read_text())["median_iou"]


def test_it_finds_simulated_instruments(toolseg, tmp_path):
    write_bag(tmp_path / "bag", frames=12, seed=5, size=(320, 240))
    assert median_iou(toolseg, tmp_path / "bag", tmp_path) >= 85


@pytest.mark.parametrize("name", ["endovis_5", "grey_1", "grey_2"])
def test_it_finds_real_instruments(toolseg, real_data, tmp_path, name):
    assert median_iou(toolseg, real_data / "val" / name, tmp_path) >= 78
