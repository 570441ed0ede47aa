"""The commands of docs/your-own-rig.md, on a simulated rig."""

import re
import shlex
from pathlib import Path

import pytest
from support import bags

from toolseg_ros import Segmenter
from toolseg_ros.labelling.adapt import run
from toolseg_ros.recordings import BagReader
from toolseg_ros.simulation import write_bag

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def commands():
    page = (ROOT / "docs/your-own-rig.md").read_text()
    blocks = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    return [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]


def record(name, topics):
    """Keep only these topics of a simulated rig."""
    write_bag(Path("simulated"), 6, 0, (96, 72))
    named = {topic.replace("/my_rig/", "/sim/"): topic for topic in topics}
    records = [
        bags.Record(message.arrival_ns, named[message.topic], message.type, 0, bytes(message.data))
        for message in BagReader(Path("simulated")).messages(list(named))
    ]
    assert {each.topic for each in records} == set(topics)
    bags.write_folder(Path(name), records)


def test_from_recording_to_launch(toolseg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The starter takes the place of `accurate`, which would need DINOv2.
    monkeypatch.setattr(run, "_load_accurate", lambda *_: Segmenter.load())
    Path("quick.yaml").write_text("stages: [{frames: 1, steps: 2, batch_size: 2}]")
    recording, *steps, launch = commands()
    assert recording[:4] == ["ros2", "bag", "record", "-o"]
    record(recording[4], recording[5:])
    for program, *words in steps:
        if "--minutes" in words:
            budget = words.index("--minutes")
            words[budget : budget + 2] = ["--config", "quick.yaml"]
        # The editor would serve for ever, and has its own tests. This checks the options' names.
        result = toolseg(*words, *["--help"] * ("edit" in words))
        assert (program, result.code) == ("toolseg", 0), result.err
    assert all(map(Path.exists, map(Path, ["rig.safetensors.html", "result/overlay.mp4"])))

    assert launch[:3] == ["ros2", "launch", "toolseg"]
    argument, model = launch[4].split(":=")
    assert f'"{argument}":' in (ROOT / "launch" / launch[3]).read_text()
    assert Segmenter.load(model, "cpu").step(bags.picture(0)).shape == (24, 32)
