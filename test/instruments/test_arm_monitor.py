"""When the projection is believed, dropped, and taken up again."""

import re
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import pytest
from support.painted_arms import calibration, clip, iou, paint_segmenter, painted, scene

from toolseg_ros import ToolsegError
from toolseg_ros.robot import Calibration, Ecm


def play(segmenter, count, joints=lambda q: q, picture=lambda arms: arms):
    """Play the clip there and back, and return each arm's standing and the last masks."""
    for truth, values in islice(cycle(clip()[:4] + clip()[3::-1]), count):
        rgb = painted(picture(truth))
        mask = segmenter.step(rgb, joints(values.copy()))
    standings = {name: str(arm.standing) for name, arm in segmenter.arms().each.items()}
    return standings, mask, paint_segmenter(None).step(rgb)


def shifted(channel, by):
    return lambda joints: joints + by * np.eye(18)[channel]


@pytest.mark.slow
@pytest.mark.parametrize(
    "move", [shifted(0, 0.25), shifted(1, -0.25), shifted(2, 0.025), shifted(2, -0.025)]
)
def test_a_moved_arm_is_dropped_reported_and_taken_up_again(move):
    segmenter = paint_segmenter(calibration())
    assert play(segmenter, 8)[0] == {"PSM1": "agrees", "PSM2": "agrees"}
    _, mask, alone = play(segmenter, 8, move)
    assert iou(mask, alone) > 90
    assert not segmenter.arms().warnings
    assert play(segmenter, 80, move)[0] == {"PSM1": "disagrees", "PSM2": "agrees"}
    (warning,) = segmenter.arms().warnings
    assert warning.startswith("PSM1 is not where its calibration puts it")
    assert set(segmenter.arms().tips) == {"PSM2"}
    assert play(segmenter, 8)[0] == {"PSM1": "agrees", "PSM2": "agrees"}
    assert not segmenter.arms().warnings


def test_the_offset_is_the_registration_error_across_the_line_of_sight():
    segmenter = paint_segmenter(calibration(0.01))
    play(segmenter, 16)
    wrists = [
        {n: s.links[1, :3, 3] for n, s in calibration(e).skeletons(clip()[0][1]).items()}
        for e in (0, 0.01)
    ]
    for name, arm in segmenter.arms().each.items():
        true, believed = (each[name] for each in wrists)
        across = np.linalg.norm(np.cross(true, believed)) / np.linalg.norm(believed)
        assert arm.offset_mm == pytest.approx(1000 * across, abs=1.5)
        assert arm.agreement > 80


def test_a_moment_of_blindness_is_no_alarm():
    segmenter = paint_segmenter(calibration())
    play(segmenter, 8)
    assert set(play(segmenter, 8, picture=np.zeros_like)[0].values()) == {"agrees"}
    standings, mask, _ = play(segmenter, 32, picture=np.zeros_like)
    assert set(standings.values()) == {"searching"}
    assert not mask.any()
    assert set(play(segmenter, 8)[0].values()) == {"agrees"}


def test_a_shaft_under_tissue_in_a_clear_picture_is_not_painted():
    segmenter, band = paint_segmenter(calibration()), np.s_[:, 25:65]

    def buried(arms):
        arms = arms.copy()
        arms[band] = 0
        return arms

    standings, mask, _ = play(segmenter, 8, picture=buried)
    assert set(standings.values()) == {"agrees"}
    assert np.count_nonzero(mask[band]) < 0.15 * np.count_nonzero(clip()[0][0][band])


def test_an_arm_that_is_only_ever_projected_out_of_view_is_reported():
    aside = np.eye(4)
    aside[1, 3] = 0.3
    bases = {"PSM1": aside @ scene().base("PSM1", 0)}
    segmenter = paint_segmenter(Calibration.exact(scene().camera, bases))
    assert play(segmenter, 48, picture=np.zeros_like)[0] == {"PSM1": "out of view"}
    standings, mask, alone = play(segmenter, 48)
    assert standings == {"PSM1": "disagrees"}
    assert np.array_equal(mask, alone)


def test_with_no_joints_the_mask_is_the_models_own():
    segmenter = paint_segmenter(calibration())
    play(segmenter, 4)
    standings, mask, alone = play(segmenter, 1, lambda joints: None)
    assert set(standings.values()) == {"no joints"}
    assert np.array_equal(mask, alone)
    assert np.array_equal(segmenter.arms().image(mask), mask // 255 * 64)
    assert not segmenter.arms().warnings


@pytest.mark.parametrize("value", [np.inf, 1e30, -1e6, 0])
@pytest.mark.filterwarnings("error")
def test_absurd_joints_leave_the_mask_alone(value):
    segmenter = paint_segmenter(calibration())
    play(segmenter, 3)
    for _ in range(2):
        _, mask, alone = play(segmenter, 1, lambda joints: np.full(18, value))
        assert np.array_equal(mask, alone)
        assert not segmenter.arms().tips


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (shifted(2, 140), "PSM1/insertion .* millimetres"),
        (shifted(11, 35), "PSM2/wrist_pitch .* degrees"),
    ],
)
def test_joints_in_other_units_are_an_error_and_in_the_node_a_warning(change, words):
    with pytest.raises(ToolsegError, match=words):
        play(paint_segmenter(calibration()), 1, change)
    lenient = paint_segmenter(None).calibrated(calibration(), strict=False)
    _, mask, alone = play(lenient, 1, change)
    assert np.array_equal(mask, alone)
    assert re.search(words, lenient.arms().warnings[0])
    assert set(play(lenient, 2)[0].values()) == {"agrees"}
    assert not lenient.arms().warnings


def test_a_parked_ecm_that_has_moved_is_reported():
    segmenter = paint_segmenter(replace(calibration(), ecm=Ecm(parked=(1, 1, 0.1, 1))))
    play(segmenter, 1)
    assert "has left where it was calibrated" in segmenter.arms().warnings[0]


def test_a_reset_and_a_twin_start_afresh():
    segmenter = paint_segmenter(calibration())
    first = play(segmenter, 3)[1]
    twin = segmenter.twin()
    assert np.array_equal(play(twin, 3)[1], first)
    play(twin, 64, shifted(0, 0.25))
    assert twin.arms().warnings
    assert not segmenter.arms().warnings
    twin.reset()
    assert np.array_equal(play(twin, 3)[1], first)
    assert np.array_equal(twin.probability() > 127, first > 0)
