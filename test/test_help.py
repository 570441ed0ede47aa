import pytest

from toolseg_ros import __version__


@pytest.mark.parametrize("group", [[], ["label"]])
def test_no_commands_summary_is_cut_short(toolseg, monkeypatch, group):
    monkeypatch.setenv("COLUMNS", "80")
    summaries = toolseg(*group, "--help").out.partition("Commands:")[2].strip().splitlines()
    assert len(summaries) >= 6
    assert not [line for line in summaries if line.endswith("...")]


def test_it_tells_its_version(toolseg):
    result = toolseg("--version")
    assert (result.code, result.out) == (0, f"toolseg {__version__}\n")
