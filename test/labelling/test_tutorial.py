"""The commands of docs/your-own-rig.md, on a simulated rig whose masks play the labeller."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from support import bags
from support.label_files import assert_labels, labels_of

from toolseg_ros import Segmenter
from toolseg_ros.recordings import BagReader
from toolseg_ros.simulation import write_bag

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def commands():
    page = (ROOT / "docs/your-own-rig.md").read_text()
    blocks = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    return [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]


def record(name, topics, seed):
    """Keep only these topics of a simulated rig, and return the masks that it would not have."""
    rig = Path(f"rig_{seed}")
    write_bag(rig, 16, seed, (96, 72))
    named = {topic.replace("/my_rig/", "/sim/"): topic for topic in topics}
    records = [
        bags.Record(message.arrival_ns, named[message.topic], message.type, 0, bytes(message.data))
        for message in BagReader(rig).messages(list(named))
    ]
    assert {each.topic for each in records} == set(topics)
    bags.write_folder(Path(name), records)
    return labels_of(rig)


def test_from_recording_to_launch(toolseg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick = {"simulation": 0, "stages": [{"frames": 1, "steps": 2, "batch_size": 2}]}
    Path("quick.yaml").write_text(yaml.safe_dump(quick))
    *steps, launch = commands()
    truth, drawn = {}, {}
    for program, *words in steps:
        if program == "ros2":
            assert words[:3] == ["bag", "record", "-o"]
            truth[words[3]] = record(words[3], words[4:], seed=len(truth))
            continue
        if words[:2] == ["label", "import"]:
            name, drafts = words[2], list(Path(words[3], "masks").iterdir())
            drawn[name] = {draft.stem: truth[name][draft.stem] for draft in drafts}
            for draft in drafts:
                bags.save_image(draft, drawn[name][draft.stem])
        if "--minutes" in words:
            budget = words.index("--minutes")
            words[budget : budget + 2] = ["--config", "quick.yaml"]
        result = toolseg(*words)
        assert (program, result.code) == ("toolseg", 0), result.err

    assert {name: len(masks) for name, masks in drawn.items()} == {"practice": 10, "check": 5}
    for name, masks in drawn.items():
        assert_labels(name, masks)
    second_round = {path.stem for path in Path("todo_2/masks").iterdir()}
    assert len(second_round) == 5 and not second_round & drawn["practice"].keys()
    assert all(map(Path.exists, map(Path, ["practice_review.html", "result/overlay.mp4"])))

    assert launch[:3] == ["ros2", "launch", "toolseg"]
    argument, model = launch[4].split(":=")
    assert f'"{argument}":' in (ROOT / "launch" / launch[3]).read_text()
    assert Segmenter.load(model, "cpu").step(bags.picture(0)).shape == (24, 32)
