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


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("segment bag --out x --model a --model=b", "--model takes one value, but got a and b"),
        ("label select bag --out x -n3 --count 4", "--count takes one value, but got 3 and 4"),
        ("calibrate bag --out x --raw --rectified", "--rectified and --raw conflict: give one"),
    ],
)
def test_two_values_for_one_option_are_refused(toolseg, line, cause):
    result = toolseg(*line.split())
    assert (result.code, result.err) == (2, f"toolseg: error: {cause}\n")


def test_the_same_value_twice_and_repeatable_options_pass(toolseg):
    line = "evaluate absent --device cpu --device cpu --under smoke --under blood"
    assert "absent does not exist" in toolseg(*line.split()).err
