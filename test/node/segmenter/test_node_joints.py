"""What the network is given, and what diagnostics say, for each state of a rig's arms."""

import itertools
import time

import numpy as np
import pytest
from support.ros import require_ros, wait_until

require_ros()
# ruff: noqa: E402

from sensor_msgs.msg import JointState
from support.live_rig import BEST_EFFORT, MS, SECOND, joint_state, picture, raw

from toolseg_ros.inference import Segmenter

pytestmark = pytest.mark.slow

PSM = ["yaw", "pitch", "insertion", "roll", "wrist_pitch", "wrist_yaw"]
SNAKE = [*PSM[:4], "wrist_pitch1", "wrist_yaw1", "wrist_yaw2", "wrist_pitch2"]
NO_TOOL = [*PSM[:3], "disc_1", "disc_2", "disc_3", "disc_4"]
VECTOR = np.arange(1, 19) / 100
CLEAN = {
    "/PSM1/measured_js": dict(zip(PSM, VECTOR[0:6], strict=True)),
    "/PSM1/jaw/measured_js": {"jaw": VECTOR[6]},
    "/PSM2/measured_js": dict(zip(PSM, VECTOR[7:13], strict=True)),
    "/PSM2/jaw/measured_js": {"jaw": VECTOR[13]},
    "/ECM/measured_js": dict(zip(PSM[:4], VECTOR[14:], strict=True)),
}
ARM, JAW = "/PSM1/measured_js", "/PSM1/jaw/measured_js"


@pytest.fixture
def given(monkeypatch):
    """The joint vectors that reach the Segmenter."""
    vectors, step = [], Segmenter.predict_frame
    monkeypatch.setattr(
        Segmenter, "predict_frame", lambda *a: vectors.append(a[1].joints) or step(*a)
    )
    return vectors


def play(rig, given, arms, expected, words, stamp_of=lambda topic, stamp: stamp):
    """Play in real time, with a mask for every frame, until the node has seen what is expected."""
    start, began = rig.new_epoch(), time.monotonic_ns()

    def next_frame_shows_it():
        stamp = start + time.monotonic_ns() - began
        for topic, values in arms.items():
            rig.send(topic, joint_state(stamp_of(topic, stamp), values))
        rig.mask(raw(picture(0), stamp))
        message = rig.statuses["image"].message
        return words in message and np.allclose(given[-1], expected, equal_nan=True)

    try:
        wait_until(next_frame_shows_it, repr(words), timeout=30)
    finally:
        print(rig.statuses["image"].message, given[-1])


def without(*entries):
    return np.where(np.isin(np.arange(18), entries), np.nan, VECTOR)


def renamed(old, new):
    return {topic.replace(old, new): values for topic, values in CLEAN.items()}


def but(*prefixes):
    return {topic: values for topic, values in CLEAN.items() if not topic.startswith(prefixes)}


SNAKE_VALUES = [*VECTOR[:4], VECTOR[4] / 2, VECTOR[5] / 2, VECTOR[5] / 2, VECTOR[4] / 2]
CASES = {
    "clean": (CLEAN, VECTOR, "masking"),
    "silent arm": (but("/PSM1"), without(*range(7)), "PSM1: silent"),
    "reordered": (CLEAN | {ARM: dict(reversed(CLEAN[ARM].items()))}, VECTOR, "masking"),
    "no ECM": (but("/ECM"), without(14, 15, 16, 17), "ECM: silent"),
    "outer names": (
        CLEAN | {ARM: {f"outer_{name}": value for name, value in CLEAN[ARM].items()}},
        VECTOR,
        "masking",
    ),
    "no tool": (
        but(JAW) | {ARM: dict(zip(NO_TOOL, VECTOR, strict=False))},
        without(3, 4, 5, 6),
        "PSM1: no tool",
    ),
    "snake tool": (CLEAN | {ARM: dict(zip(SNAKE, SNAKE_VALUES, strict=True))}, VECTOR, "snake"),
    "NaN": (CLEAN | {ARM: CLEAN[ARM] | {"roll": np.nan}}, without(3), "PSM1: some values are NaN"),
    "empty": (CLEAN | {ARM: {}, JAW: {}}, without(*range(7)), "PSM1: unusable"),
    "PSM3": (renamed("PSM2", "PSM3"), VECTOR, "PSM3 stands in for PSM2"),
    "namespace": (renamed("/PSM", "/dvrk/PSM"), VECTOR, "masking"),
}


@pytest.mark.parametrize("case", CASES)
def test_masks_continue_as_the_arms_change(rig, given, case):
    play(rig, given, *CASES[case])


def test_an_unhomed_arm_is_absent(rig, given):
    def stamp_of(topic, stamp):
        return 0 if "PSM1" in topic else stamp

    play(rig, given, CLEAN, without(*range(7)), "PSM1: off or not homed", stamp_of)


def test_a_frozen_jaw_whose_stamp_jitters_back_is_absent_and_no_loop(rig, given):
    jitter = itertools.cycle([5 * SECOND, 5 * SECOND - MS])

    def stamp_of(topic, stamp):
        return next(jitter) if topic == JAW else stamp

    play(rig, given, CLEAN, without(6), "PSM1: jaw frozen", stamp_of)
    assert "looping" not in rig.statuses["image"].message


def test_a_joint_clock_seconds_away_is_named_and_still_used(rig, given):
    play(rig, given, CLEAN, VECTOR, "clock is 7.0 s ahead", lambda _, stamp: stamp + 7 * SECOND)


def test_a_best_effort_arm_is_heard(rig, given):
    rig.advertise("/lab/ECM/measured_js", JointState, BEST_EFFORT)
    play(rig, given, renamed("/ECM", "/lab/ECM"), VECTOR, "masking")


@pytest.mark.parametrize(("late_ms", "delay"), [(0, 0), (250, 0), (50, 0.2)])
def test_1_khz_joints_are_interpolated_at_the_moment_of_the_picture(rig, given, late_ms, delay):
    assert rig.set("video_delay", delay).successful
    start = rig.new_epoch()
    for ms in range(301):
        rig.send(JAW, joint_state(start + ms * MS, {"jaw": ms / 1000}))
    taken_ms = 299.5 - late_ms
    rig.mask(raw(picture(0), start + int(taken_ms * MS)))
    assert given[-1][6] == pytest.approx(taken_ms / 1000 - delay, abs=1e-6)
