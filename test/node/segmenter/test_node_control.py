"""Parameters, model swaps and lifecycle transitions on a running node."""

import threading

import numpy as np
import pytest
from support.ros import require_ros, wait_until

require_ros()
# ruff: noqa: E402

from lifecycle_msgs.msg import Transition
from rcl_interfaces.srv import DescribeParameters
from support.live_rig import joint_state, picture, raw

from toolseg_ros.inference import Segmenter
from toolseg_ros.stream import JointLayout

pytestmark = pytest.mark.slow


def first_mask(rig):
    return rig.mask(raw(picture(0), rig.new_epoch()))


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("video_delay", 2, "less than or equal to 1"),
        ("video_delay", float("nan"), "nan"),
        ("video_delay", "soon", "valid number"),
        ("reliability", "maybe", "'auto', 'reliable' or 'best_effort'"),
        ("threads", 4, "read-only"),
        ("model", "/no/such.safetensors", "no model file at /no/such.safetensors"),
    ],
)
def test_a_bad_value_is_refused_with_the_reason(rig, name, value, reason):
    before = rig.get(name)
    result = rig.set(name, value)
    assert not result.successful
    assert reason in result.reason
    assert rig.get(name) == before


def test_descriptors_state_the_bounds(rig):
    names = ["video_delay", "threads", "stereo"]
    delay, threads, stereo = rig.call(
        DescribeParameters, "describe_parameters", names=names
    ).descriptors
    assert (delay.floating_point_range[0].to_value, delay.read_only) == (1.0, False)
    assert (threads.integer_range[0].from_value, threads.read_only) == (1, True)
    assert stereo.additional_constraints == "auto, none, topics, side_by_side"


def test_a_damaged_model_is_refused_and_the_old_one_runs_on(rig, reference, tiny_model, tmp_path):
    damaged = tmp_path / "damaged.safetensors"
    damaged.write_bytes(tiny_model.read_bytes()[:-100])
    assert "damaged" in rig.set("model", str(damaged)).reason
    assert np.array_equal(first_mask(rig), reference.step(picture(0)))


def test_a_model_that_fails_to_compile_is_reported_and_the_parameter_restored(
    rig, reference, tiny_model, tmp_path, monkeypatch
):
    def fail(*_):
        raise RuntimeError("out of memory")

    monkeypatch.setattr(Segmenter, "load", fail)
    (other := tmp_path / "other.safetensors").symlink_to(tiny_model)
    assert rig.set("model", str(other)).successful
    rig.says(f"cannot load {other}: out of memory; keeping {tiny_model}")
    assert rig.get("model").string_value == str(tiny_model)
    assert np.array_equal(first_mask(rig), reference.step(picture(0)))


def test_masks_go_on_while_a_model_with_another_layout_loads(
    rig, reference, tiny_model, tmp_path, monkeypatch
):
    from support.networks import random_network

    path, layout = tmp_path / "psm4.safetensors", JointLayout.of_arms("PSM4", "PSM2", "ECM")
    file = random_network(seed=1).to_file()
    type(file)(file.spec.model_copy(update={"channels": layout.channels}), file.weights).write(path)
    load, may_load = Segmenter.load, threading.Event()
    monkeypatch.setattr(Segmenter, "load", lambda *a: may_load.wait(60) and load(*a))

    assert rig.set("model", str(path)).successful
    old = first_mask(rig)
    assert np.array_equal(old, reference.step(picture(0)))
    rig.says(f"loading {path}")
    assert "still loading" in rig.set("model", str(tiny_model)).reason
    may_load.set()
    wait_until(lambda: rig.value("model") == str(path), "the new model")
    new = first_mask(rig)
    assert np.array_equal(new, load(path, "cpu").step(picture(0)))
    assert not np.array_equal(new, old)
    rig.send("/PSM4/jaw/measured_js", joint_state(0, {}))  # Which waits for a subscriber.

    assert rig.set("model", str(tiny_model)).successful
    wait_until(lambda: rig.value("model") == str(tiny_model), "the old model")


def test_use_sim_time_with_no_clock_is_named_and_stops_nothing(rig):
    assert rig.set("use_sim_time", True).successful
    rig.says("no /clock")
    assert first_mask(rig).any()


def test_an_impossible_transition_is_refused(rig):
    assert not rig.transition(number=Transition.TRANSITION_CONFIGURE)
    assert first_mask(rig).any()


def test_lifecycle_cycles_start_afresh_without_loading_or_leaking(rig, reference, monkeypatch):
    monkeypatch.setattr(Segmenter, "load", None)
    first_mask(rig)  # The inference thread starts with the first picture.
    threads, expected = threading.active_count(), reference.step(picture(0))
    camera, stamp = rig.advertise("/image"), rig.new_epoch()
    for cycle in range(2):
        rig.mask(raw(picture(1), stamp + 2 * cycle))
        assert rig.transition("deactivate")
        rig.says("no masks: the node is inactive")
        wait_until(lambda: not camera.get_subscription_count(), "the node to unsubscribe")
        assert all(rig.transition(label) for label in ("cleanup", "configure", "activate"))
        assert np.array_equal(rig.mask(raw(picture(0), stamp + 2 * cycle + 1)), expected)
    assert threading.active_count() == threads

    assert rig.transition("shutdown")
    rig.says("no masks: the node is finalized")
