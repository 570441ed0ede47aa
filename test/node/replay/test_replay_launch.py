"""`ros2 launch toolseg replay.launch.py`, wherever ROS 2's own tools are installed."""

import os
import re

import pytest
from support.bags import (
    camera_records,
    dvrk_records,
    in_order,
    label_records,
    mask,
    picture,
    save_image,
    write_mcap,
)
from support.checkout import built_workspace, run
from support.ros import isolated_ros, require_ros

from toolseg_ros.simulation import write_bag

pytestmark = pytest.mark.slow

require_ros("ros2launch", "message_filters", "cv_bridge")


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return built_workspace(tmp_path_factory.mktemp("workspace"))


def replay(workspace, *arguments, status=0):
    script = 'source install/local_setup.bash; ros2 launch toolseg replay.launch.py "$@"'
    with isolated_ros():
        output = run("bash", "-c", script, "bash", *arguments, cwd=workspace, status=status)
        return output, os.environ["ROS_DOMAIN_ID"]


def test_it_scores_the_bag_on_another_domain_and_ends(workspace, tiny_model, tmp_path):
    write_bag(tmp_path / "my bag", 10, seed=1, size=(96, 72))
    output, shell_domain = replay(workspace, f"bag:={tmp_path}/my bag", f"model:={tiny_model}")
    assert re.search(r"median IoU [\d.]+ .* [1-9]\d* of 10 labelled frames masked", output)
    assert re.search(r"ROS_DOMAIN_ID=(\d+)", output)[1] not in (shell_domain, "0")
    assert "Traceback" not in output
    assert "WARN" not in output and "sends nothing" not in output


def test_it_scores_both_eyes_of_a_folder(workspace, tiny_model, tmp_path):
    for n in range(10):
        save_image(tmp_path / "images" / f"{n}.png", picture(n))
        save_image(tmp_path / "ground_truth" / f"{n}.png", mask(n))
    output, _ = replay(
        workspace, f"bag:={tmp_path}", f"model:={tiny_model}", "stereo:=side_by_side"
    )
    for eye in ("left", "right"):
        assert re.search(rf"{eye} eye: median IoU .* [1-9]\d* of 10 labelled frames", output)


def test_it_masks_both_cameras_of_a_bag(workspace, tiny_model, tmp_path):
    labels = label_records(range(10), topic="/rig/right/ground_truth")
    records = in_order(dvrk_records(10), camera_records(10, "/rig/right/image_raw"), labels)
    bag = write_mcap(tmp_path / "run.mcap", records)
    output, _ = replay(workspace, f"bag:={bag}", f"model:={tiny_model}", "stereo:=topics")
    assert re.search(r"left eye: .* [1-4] of 4 labelled frames", output)
    assert re.search(r"right eye: .* [1-9]\d* of 10 labelled frames", output)


def test_a_calibration_reaches_the_node(workspace, tmp_path):
    write_bag(tmp_path / "bag", 1, seed=1, size=(96, 72))
    output, _ = replay(workspace, f"bag:={tmp_path}/bag", "calibration:=absent.yaml", status=1)
    assert "cannot read a calibration from absent.yaml" in output


def test_a_missing_bag_fails_the_launch(workspace):
    output, _ = replay(workspace, "bag:=absent", status=1)
    assert "absent does not exist" in output
    assert "Traceback" not in output
