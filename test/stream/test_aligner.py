"""Times here are milliseconds since the start, and each joint's true value is that time."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.stream_messages import joint_state

from toolseg_ros.stream import Aligner, ArmState
from toolseg_ros.stream.layout import DEFAULT_LAYOUT, ECM_JOINTS, PSM_JOINTS, JointLayout

MS = 10**6
EPOCH = 1_700_000_000 * 10**9
ARM = PSM_JOINTS[:6]
NO_TOOL = (*ARM[:3], "disc_1", "disc_2", "disc_3", "disc_4")
SNAKE = (*ARM[:4], "wrist_pitch1", "wrist_yaw1", "wrist_yaw2", "wrist_pitch2")
PSM1, PSM2, ECM = slice(0, 7), slice(7, 14), slice(14, 18)


class Rig(Aligner):
    def __init__(self, layout=DEFAULT_LAYOUT, video_delay=0.0):
        super().__init__(layout, video_delay)
        self.now = 0

    def send(self, source, names, value, stamp):
        msg = joint_state(stamp, names, [value] * len(names), [-value] * len(names))
        self.add_joints(f"/{source}/measured_js", msg, self.now * MS)

    def run(self, span, arms="PSM1 PSM2 ECM", names=ARM, jaw=True, clock=0, period=10, also=None):
        for self.now in range(self.now + period, self.now + span + 1, period):  # noqa: B020
            stamp = EPOCH + (self.now + clock) * MS
            for arm in arms.split():
                self.send(arm, ECM_JOINTS if arm == "ECM" else names, self.now, stamp)
                if jaw and arm != "ECM":
                    self.send(f"{arm}/jaw", ["jaw"], self.now, stamp)
            if also:
                also()
        return self

    def picture(self, late=0, stamp=None):
        stamp = EPOCH + (self.now - late) * MS if stamp is None else stamp
        return self.align(stamp, self.now * MS)

    def says(self, words):
        return any(words in note for note in self.conditions())


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@pytest.mark.slow
@given(
    samples=st.lists(
        st.tuples(st.sampled_from([1, 10, 33, 150, 200, 260]), st.integers(-5, 5)),
        min_size=1,
        max_size=30,
    ),
    pictures=st.lists(st.tuples(st.integers(1, 300), st.integers(0, 250)), max_size=15),
    delay=st.integers(0, 250),
)
def test_any_stream_matches_numpy_over_the_samples_that_had_arrived(samples, pictures, delay):
    rig = Rig(JointLayout(("ECM/roll",)), delay / 1000)
    times, values = np.cumsum([gap for gap, _ in samples]), np.array([v for _, v in samples])
    events = [(int(time), "joints", value) for time, value in zip(times, values, strict=True)]
    taken = arrived = 0
    for gap, late in pictures:
        taken += gap
        arrived = max(arrived, taken + late)
        events.append((arrived, "picture", taken))
    for now, kind, value in sorted(events):
        rig.now = now
        if kind == "joints":
            rig.send("ECM", ["roll"], value, EPOCH + now * MS)
            continue
        known, moment = times[times <= now], value - delay
        expected = np.nan
        if len(known) and abs(known - moment).min() <= 100:
            expected = values[abs(known - moment).argmin()]
            before, after = known[known <= moment], known[known > moment]
            if len(before) and len(after) and after[0] - before[-1] <= 200:
                expected = np.interp(moment, known, values[: len(known)])
        np.testing.assert_allclose(rig.picture(now - value).joints, [expected], atol=1e-5)


@pytest.mark.parametrize("period", [1, 10])
@pytest.mark.parametrize(("late", "delay"), [(0, 0), (13, 0), (250, 0), (250, 250), (250, 1000)])
def test_joints_are_those_of_the_moment_the_picture_was_taken(period, late, delay):
    rig = Rig(video_delay=delay / 1000).run(2500, period=period)
    assert rig.picture(late).joints == pytest.approx([2500 - late - delay] * 18)
    assert set(rig.arm_states().values()) == {ArmState.OK}
    assert rig.conditions() == []


def test_velocity_channels():
    rig = Rig(JointLayout(("PSM1/jaw/velocity", "ECM/yaw", "PSM1/roll/velocity"))).run(100)
    assert rig.picture(5).joints.tolist() == [-95, 95, -95]


def test_a_silent_arm_is_held_for_100_ms_then_absent_and_comes_back():
    rig = Rig().run(500).run(100, "PSM1")
    assert rig.picture().joints.tolist() == [600] * 7 + [500] * 11
    joints = rig.run(10, "PSM1").picture().joints
    assert (joints[PSM1] == 610).all() and np.isnan(joints[7:]).all()
    assert [str(state) for state in rig.arm_states().values()] == ["ok", "silent", "silent"]
    assert (rig.run(10).picture().joints == 620).all()


def test_states_are_known_while_the_camera_is_silent():
    rig = Rig().run(200, "PSM1")
    assert rig.arm_states(rig.now * MS)["PSM1"] is ArmState.OK
    rig.picture()
    assert rig.arm_states(1000 * MS)["PSM1"] is ArmState.SILENT


def test_the_zeros_of_an_unhomed_arm_are_not_values():
    rig = Rig().run(200)
    rig.run(200, "PSM1 ECM", also=lambda: rig.send("PSM2", ARM, 0, stamp=0))
    assert np.isnan(rig.picture().joints[PSM2]).all()
    assert rig.arm_states()["PSM2"] is ArmState.UNHOMED


@pytest.mark.parametrize("arms", ["PSM1 twin/PSM1", "twin/PSM1 PSM1"])
def test_an_arm_in_a_namespace_never_overrides_the_robots_own(arms):
    rig = Rig().run(10, arms)
    rig.run(200, "PSM1", also=lambda: rig.send("twin/PSM1", NO_TOOL, 7, EPOCH + rig.now * MS))
    assert (rig.picture().joints[PSM1] == 210).all()
    assert rig.arm_states()["PSM1"] is ArmState.OK


def test_tools_change_mid_stream():
    rig = Rig().run(200)
    joints = rig.run(200, names=NO_TOOL, jaw=False).picture().joints
    np.testing.assert_equal(joints[PSM1], [400] * 3 + [np.nan] * 4)
    assert rig.arm_states()["PSM1"] is ArmState.NO_TOOL
    joints = rig.run(10, names=SNAKE).picture(2).joints
    assert joints[PSM1].tolist() == [408, 408, 408, 410, 820, 820, 410]
    assert rig.arm_states()["PSM1"] is ArmState.SNAKE_TOOL


@pytest.mark.parametrize("before", [0, 200], ids=["from the start", "mid-stream"])
def test_a_frozen_jaw_is_absent_and_is_neither_a_loop_nor_another_clock(before):
    rig, rng = Rig().run(before), np.random.default_rng(0)
    frozen = EPOCH + (before or -60_000) * MS

    def jitter():
        rig.send("PSM1/jaw", ["jaw"], 7, frozen + int(rng.integers(-MS, MS)))

    rig.run(200, jaw=False, also=jitter).picture()
    for _ in range(50):
        joints, starts_window = rig.run(30, jaw=False, also=jitter).picture()
        np.testing.assert_equal(joints[PSM1], [rig.now] * 6 + [np.nan])
        assert not starts_window and rig.conditions() == []
        assert rig.arm_states()["PSM1"] is ArmState.JAW_FROZEN
    assert rig.arm_states()["PSM2"] is ArmState.NO_JAW


@pytest.mark.parametrize(
    ("names", "value", "state"),
    [(ARM, np.nan, "UNUSABLE"), ((), 0, "UNUSABLE"), (ARM[:4], 1, "INCOMPLETE")],
)
def test_bad_arrays_are_named(names, value, state):
    rig = Rig()
    rig.run(200, "", also=lambda: rig.send("PSM1", names, value, EPOCH + rig.now * MS)).picture()
    assert rig.arm_states()["PSM1"] is ArmState[state]


@pytest.mark.parametrize("unhomed", [False, True])
def test_psm3_stands_in_for_psm2(unhomed):
    rig = Rig()
    rig.run(200, "PSM1 PSM3", also=lambda: unhomed and rig.send("PSM2", ARM, 0, stamp=0))
    joints = rig.picture().joints
    assert (joints[:14] == 200).all() and np.isnan(joints[ECM]).all()
    assert rig.arm_states()["PSM2"] is ArmState.REPLACED
    assert rig.stand_ins == {"PSM2": "PSM3"}
    assert list(rig.arm_joints) == ["PSM1", "PSM3"] and (rig.arm_joints["PSM3"] == 200).all()


def test_psm3_does_not_take_over_for_a_hiccup_or_without_a_tool():
    assert np.isnan(Rig().run(200).run(500, "PSM1 PSM3").picture().joints[PSM2]).all()
    assert np.isnan(Rig().run(200, "PSM3", names=NO_TOOL).picture().joints).all()


@pytest.mark.parametrize("lap", [300, 3000])
@pytest.mark.parametrize("joints_first", [False, True])
def test_nothing_spans_the_seam_of_a_looping_bag(lap, joints_first):
    rig = Rig().run(lap)
    rig.picture()
    joints, starts_window = rig.run(20 * joints_first, clock=-lap).picture(lap + 5)
    assert starts_window and rig.says("looping bag")
    np.testing.assert_equal(joints, [lap + 15 if joints_first else np.nan] * 18)
    joints, starts_window = rig.run(40, clock=-lap).picture(lap + 5)
    assert not starts_window and (joints == rig.now - 5).all()


def test_only_a_gap_of_over_a_second_starts_a_window():
    rig = Rig()
    starts = [rig.run(gap, "").picture().starts_window for gap in (30, 30, 500, 1000, 1010, 30)]
    assert starts == [True, False, False, False, True, False]
    assert rig.says("gap")
    for _ in range(6):
        rig.run(1000, "").picture()
    assert rig.conditions() == []


def test_a_paused_bag_is_no_gap():
    rig = Rig().run(200)
    rig.picture(30)
    joints, starts_window = rig.run(5000, "").picture(5000)
    assert not starts_window and (joints == 200).all()


@pytest.mark.parametrize(("stamp", "words"), [(0, "are zero"), (EPOCH, "repeat")])
def test_pictures_with_useless_stamps_are_matched_by_arrival(stamp, words):
    rig = Rig(video_delay=0.015)
    rig.picture(stamp=stamp)
    for _ in range(5):
        joints, starts_window = rig.run(400).picture(stamp=stamp)
        assert not starts_window and (joints == rig.now - 15).all() and rig.says(words)
    assert rig.run(1100).picture(stamp=stamp).starts_window


@pytest.mark.parametrize(("clock", "words"), [(3000, "3.0 s ahead"), (-2000, "2.0 s behind")])
def test_joints_on_another_clock_are_matched_by_arrival_until_they_stop(clock, words):
    rig = Rig(video_delay=0.025).run(4000, clock=clock)
    assert (rig.picture().joints == 3975).all()
    assert rig.says(f"PSM1's clock is {words}")
    rig.run(200, "")
    for _ in range(50):
        assert np.isnan(rig.run(100, "").picture().joints).all()
    assert (rig.run(200).picture().joints == rig.now - 25).all() and rig.conditions() == []


def test_joints_that_lag_are_absent_and_named():
    rig = Rig().run(1000, clock=-300)
    assert np.isnan(rig.picture().joints).all()
    assert rig.arm_states()["ECM"] is ArmState.OUT_OF_STEP


def test_memory_is_flat_at_1_khz_with_no_pictures():
    tracemalloc.start()
    try:
        rig = Rig().run(3000, "ECM", period=1)
        settled = tracemalloc.get_traced_memory()[0]
        rig.run(3000, "ECM", period=1)
        assert tracemalloc.get_traced_memory()[0] < 1.1 * settled
    finally:
        tracemalloc.stop()
