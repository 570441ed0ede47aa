import subprocess
import sys
from pathlib import Path

import pytest

from toolseg_ros.errors import ToolsegError
from toolseg_ros.validation import MIB, read_json, read_yaml


def chain(first, link, count):
    lines = (f"a{n}: &a{n} {link.replace('*', f'*a{n - 1}')}" for n in range(1, count))
    return "\n".join([f"a0: &a0 {first}", *lines])


BEYOND = {
    "aliases.yaml": (chain("[x]", "[*, *, *, *]", 25), "100,000 values"),
    "merges.yaml": (chain("{k: v}", "{<<: [*, *, *, *]}", 14), "100,000 values"),
    "long_aliases.yaml": (chain("x" * 9000, "[*, *, *, *]", 8), "1 MiB"),
    "deep_aliases.yaml": (chain("[x]", "[*]", 2000), "32 levels"),
    "loop.yaml": ("a: &a [*a]", "32 levels"),
    "deep.yaml": ("[" * 900, "32 levels"),
    "deeper.yaml": ("[" * 500_000, "nest"),
    "deep_block.yaml": ("- " * 400_000, "32 levels"),
    "number.yaml": ("a: 1" + ":1" * 400_000, "10,000 characters"),
    "large.yaml": ("#" * MIB + "\n", "the limit is 1 MiB"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "many.json": ("[" + "[]," * 300_000, "131,072 values"),
}


@pytest.mark.slow
def test_files_beyond_the_limits_are_refused_with_little_time_and_memory(tmp_path):
    for name, (text, _) in BEYOND.items():
        (tmp_path / name).write_text(text)
    program = (
        "import pathlib, sys; from toolseg_ros import validation as v\n"
        "for path in map(pathlib.Path, sys.argv[1:]):\n"
        "    try: print((v.read_json if path.suffix == '.json' else v.read_yaml)(path, 'it'))\n"
        "    except v.ToolsegError as error: print(error)"
    )
    limited = ["sh", "-c", 'ulimit -v 300000 && ulimit -t 5 && exec "$@"', "sh"]
    files = [tmp_path / name for name in BEYOND]
    said = subprocess.check_output([*limited, sys.executable, "-c", program, *files], text=True)
    for line, (name, (_, limit)) in zip(said.splitlines(), BEYOND.items(), strict=True):
        assert name in line
        assert limit in line


def test_an_endless_file_is_refused():
    with pytest.raises(ToolsegError, match="too large"):
        read_json(Path("/dev/zero"), "a table", 64 * MIB)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_ordinary_aliases_work_however_the_file_was_saved(tmp_path, encoding):
    text = "---\r\na: &a {x: 1, y: x} # \u00b5m\r\nb: {<<: *a, x: 2}\r\n---\r\n"
    (tmp_path / "a.yaml").write_bytes(text.encode(encoding))
    assert read_yaml(tmp_path / "a.yaml", "it") == {
        "a": {"x": 1, "y": "x"},
        "b": {"x": 2, "y": "x"},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\nb: [a, a]\na: 2", "line 3: 'a' is set twice"),
        ("a: 1\n---\na: 2", "several documents"),
        ("a: 2026-13-45", "is not YAML"),
        ("a: [\nb", "is not YAML.* line 1"),
        ("a: !!python/name:os.system", "is not YAML"),
        ("a: \0\0", "not UTF-8 text"),
    ],
)
def test_ambiguous_or_broken_yaml_names_its_cause(tmp_path, text, cause):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(ToolsegError, match=cause):
        read_yaml(tmp_path / "a.yaml", "it")
