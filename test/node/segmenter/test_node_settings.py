"""The parameters' one declaration, against the config file and the manual."""

import re
from pathlib import Path

import pytest
import yaml

from toolseg_ros.errors import ToolsegError
from toolseg_ros.node.segmenter.settings import Settings, allowed_values

ROOT = Path(__file__).parents[3]


def test_the_config_file_lists_every_default_with_its_description():
    text = (ROOT / "config" / "toolseg.yaml").read_text()
    assert yaml.safe_load(text)["/**"]["ros__parameters"] == Settings().model_dump()
    for name, field in Settings.model_fields.items():
        allowed = "" if allowed_values(name) == "text" else f" ({allowed_values(name)})"
        assert f"# {field.description}{allowed}\n    {name}:" in text


def test_the_manual_has_a_row_for_every_parameter():
    section = (ROOT / "docs" / "node.md").read_text().split("## Parameters")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| `(.*?)` \| (.*?) \| (.*?) \| (.*?) \|$", section, re.M)
    assert [(name, yaml.safe_load(default), *rest) for name, default, *rest in rows] == [
        (name, f.default, allowed_values(name), "no" if f.frozen else "yes", f.description)
        for name, f in Settings.model_fields.items()
    ]


def test_an_integer_may_be_typed_for_a_float():
    assert Settings().updated({"video_delay": 1}).video_delay == 1.0


@pytest.mark.parametrize(
    ("name", "value"), [("threads", 1.5), ("threads", True), ("stereo", False), ("model", 7)]
)
def test_nothing_else_is_converted(name, value):
    with pytest.raises(ToolsegError, match=f"parameter {name} cannot be {value}"):
        Settings().updated({name: value})
