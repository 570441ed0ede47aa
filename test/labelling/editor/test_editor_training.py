"""The process behind the Train button, where it does not give a model."""

from pathlib import Path

import pytest
from support.editor import wait_until

from toolseg_ros.labelling.editor.training import Failed, Running, Training
from toolseg_ros.recordings import ReadOptions


@pytest.mark.slow
def test_a_run_can_be_stopped_and_a_killed_one_is_reported(pegs):
    Path("rig.safetensors").write_text("mine")
    training = Training(pegs, ReadOptions(), Path("rig.safetensors"), "cpu")
    assert training.out.name == "rig_2.safetensors"
    training.start(5)
    assert isinstance(training.state, Running)
    training.stop()
    assert training.state is None

    training.start(5)
    training._run[0].kill()
    wait_until(lambda: isinstance(training.state, Failed))
    assert "ended early" in training.state.reason
    assert sorted(path.name for path in Path().iterdir()) == ["pegs", "rig.safetensors"]
