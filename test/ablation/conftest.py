import pytest
import yaml

TINY = {
    "steps": 3,
    "seeds": 1,
    "simulation": {"size": [64, 48], "training": 1, "scored": 1, "frames": 70},
    "families": {
        "paper": {
            "model": {"size": [32, 32], "widths": [4, 8]},
            "cpc": {"steps": 1, "batch_size": 1},
        }
    },
}


@pytest.fixture(scope="session")
def tiny_plan(tmp_path_factory):
    """A plan file whose recordings are just long enough for the CPC."""
    path = tmp_path_factory.mktemp("plan") / "tiny.yaml"
    path.write_text(yaml.safe_dump(TINY))
    return path
