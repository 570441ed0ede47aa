import numpy as np
import pytest
from support.stream_messages import joint_state

from toolseg_ros.stream.joints import channel_values

BASE = {"yaw": 1, "pitch": 2, "insertion": 3}
ARM = BASE | {"roll": 4, "wrist_pitch": 5, "wrist_yaw": 6}
SNAKE = {"roll": 4, "wrist_pitch1": 2, "wrist_yaw1": 1, "wrist_yaw2": 5, "wrist_pitch2": 3}


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (ARM, ARM),
        (dict(reversed(ARM.items())), ARM),
        ({f"outer_{name}": value for name, value in ARM.items()}, ARM),
        (BASE | {f"disc_{n}": 9 for n in "1234"}, BASE),
        (BASE | SNAKE, ARM),
        ({f"outer_{name}": value for name, value in (BASE | SNAKE).items()}, ARM),
        (BASE | {"wrist_pitch1": 2}, BASE),
        (BASE | {"roll": np.nan, "wrist_pitch": np.inf, "wrist_yaw": 1e300}, BASE),
        ({}, {}),
    ],
    ids=["plain", "reordered", "outer", "no tool", "snake", "old snake", "half", "NaN", "empty"],
)
def test_joints_are_matched_by_name(sent, expected):
    values = channel_values("/PSM2/measured_js", joint_state(1, sent, list(sent.values())))
    assert values == {f"PSM2/{name}": value for name, value in expected.items()}


def test_short_arrays_give_what_they_hold():
    values = channel_values("/ECM/measured_js", joint_state(1, BASE, [1, 2], [7]))
    assert values == {"ECM/yaw": 1, "ECM/pitch": 2, "ECM/yaw/velocity": 7}


def test_the_topic_says_which_is_the_jaw():
    msg = joint_state(1, ["gripper"], [0.5])
    assert channel_values("/dvrk/PSM1/state_jaw_current", msg) == {"PSM1/jaw": 0.5}
    assert channel_values("/PSM1/jaw/setpoint_js", msg) == {}
    assert channel_values("/PSM1/jaw/measured_js", joint_state(1, [], [])) == {}
