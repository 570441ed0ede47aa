import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from toolseg_ros.errors import ToolsegError
from toolseg_ros.outputs import check_outputs, staged, staged_file

FILES = ["bag/bag.mcap", "clip/images/0.png", "far/joints.csv", "model.safetensors"]


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in map(
        Path, [*FILES, "bag/metadata.yaml", "bag/rig.yaml", "other_labels/toolseg-labels.jsonl"]
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(path.name)
    Path("soft").symlink_to("bag/bag.mcap")
    Path("door").symlink_to("clip")
    Path("clip/joints.csv").symlink_to("../far/joints.csv")
    os.link("model.safetensors", "hard")
    return [Path(name) for name in ("bag", "clip", "clip/joints.csv", *FILES[:2], FILES[3])]


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ("bag/bag.mcap", "is an input"),
        ("clip/../bag/bag.mcap", "is an input"),
        ("new/../model.safetensors", "is an input"),
        ("soft", "is an input"),
        ("hard", "is an input"),
        ("door", "is an input"),
        ("far/joints.csv", "is an input"),
        ("far", "holds an input"),
        ("clip/images", "holds an input"),
        (".", "holds an input"),
        ("bag/metadata.yaml", "would become a part of bag"),
        ("bag/bag_1.mcap", "would become a part of bag"),
        ("door/images/sheet.PNG", "would become a part of clip"),
        ("clip/masks", "would become a part of clip"),
        ("clip/ground_truth/0.png", "would become a part of clip"),
        ("other_labels/0.png", "other_labels is for the labels themselves"),
        ("store/deep/report.html", "for the labels themselves"),
        ("a.json ./a.json", "both name"),
        ("clip/a.json door/a.json", "both name"),
        ("out/masks out/masks/overlay.mp4", "another output"),
    ],
)
def test_an_output_that_would_cost_an_input_is_refused(inputs, outputs, cause):
    with pytest.raises(ToolsegError, match=cause):
        check_outputs(map(Path, outputs.split()), inputs, closed=[Path("store")])


@pytest.mark.parametrize("name", ["bag/rig.yaml", "clip/a.html", "clip/result/a.mp4", "a.png"])
def test_an_output_that_spoils_nothing_may_lie_among_the_inputs(inputs, name):
    with staged_file(Path(name), True, inputs) as draft:
        draft.write_text("new")
    assert Path(name).read_text() == "new"


@pytest.mark.parametrize(
    ("part", "output"), [("bag/bag.mcap", "bag/metadata.yaml"), ("clip/images", "clip/parts")]
)
def test_naming_a_part_of_a_recording_guards_the_rest(inputs, part, output):
    with pytest.raises(ToolsegError, match="would become a part of"):
        check_outputs([Path(output)], [Path(part)])


def test_a_pipe_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ToolsegError, match="pipe: name a file"), staged(tmp_path / "pipe", True):
        pass


def test_the_next_run_clears_a_killed_runs_draft_and_never_a_live_ones(tmp_path):
    program = (
        "import pathlib, sys; from toolseg_ros.outputs import staged\n"
        "with staged(pathlib.Path(sys.argv[1])) as draft:\n"
        "    draft.touch(); print(draft, flush=True); input()"
    )
    command = [sys.executable, "-c", program, tmp_path / "theirs"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        theirs = Path(other.stdout.readline().decode().strip())
        with staged(tmp_path / "first") as draft:
            draft.touch()
        assert theirs.exists()
        other.kill()
    with staged(tmp_path / "second") as draft:
        draft.touch()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "second"]


def test_a_full_disk_is_one_line_even_inside_a_librarys_error(tmp_path):
    def save():
        with staged(tmp_path / "new/model"):
            try:
                Path("/dev/full").write_bytes(b"weights")
            finally:
                raise RuntimeError("unexpected pos 64 vs 0")

    with pytest.raises(ToolsegError, match=f"no room for .*model: {os.strerror(errno.ENOSPC)}"):
        save()
    assert not list(tmp_path.iterdir())


def test_overwriting_a_folder_replaces_only_its_own_files(tmp_path):
    def write(*names):
        with staged(tmp_path / "out", True, lambda path: path.read_text() == "own") as draft:
            draft.mkdir()
            for name in names:
                (draft / name).write_text("own")

    write("a", "b")
    (tmp_path / "out/notes").write_text("mine")
    write("b", "c")
    with pytest.raises(ToolsegError, match="notes is not as toolseg wrote it"):
        write("d", "notes")
    held = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert held == {"b": "own", "c": "own", "notes": "mine"}
