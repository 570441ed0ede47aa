"""segment.launch.py under ROS 2's own launch, from the installed package."""

import psutil
import pytest
from support.checkout import built_workspace
from support.ros import child, require_ros, wait_until

require_ros("launch_testing", "ros2launch", "colcon_ros")
# ruff: noqa: E402

from support.live_rig import empty_rig, picture, raw

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def launch_command(tmp_path_factory):
    workspace = built_workspace(tmp_path_factory.mktemp("workspace"))
    script = 'source "$0/install/local_setup.bash"; exec ros2 launch toolseg segment.launch.py "$@"'
    return ["bash", "-c", script, workspace]


@pytest.fixture
def rig(compiled):
    with empty_rig() as fresh:
        yield fresh


def test_arguments_outrank_the_config_file_only_when_given(
    rig, launch_command, tiny_model, tmp_path
):
    config = tmp_path / "my rig.yaml"
    config.write_text(
        "/**:\n  ros__parameters:\n    device: cpu\n    use_sim_time: true\n"
        "toolseg:\n  ros__parameters:\n    model: /no/such.safetensors\n"
    )
    arguments = [f"config:={config}", f"model:={tiny_model}", "image:=/a", "image_right:=/b"]
    with child([*launch_command, *arguments, "video_delay:=1"]) as launch:
        wait_until(lambda: rig.value("state") == "active", "the node", launch)
        assert rig.mask(raw(picture(0), rig.new_epoch()), "/a").any()
        assert rig.value("camera", "image_right") == "/b"
        assert (rig.get("device").string_value, rig.get("use_sim_time").bool_value) == ("cpu", True)
        assert rig.get("video_delay").double_value == 1
        (node,) = psutil.Process(launch.pid).children()
        assert node.environ()["FASTRTPS_DEFAULT_PROFILES_FILE"].endswith("config/fastdds.xml")
        assert launch.stop() == 0
        assert "process has finished cleanly" in launch.output


def test_a_missing_config_file_stops_the_launch(rig, launch_command):
    with child([*launch_command, "config:=/no/such.yaml"]) as launch:
        assert launch.wait() != 0
        assert "the config file /no/such.yaml does not exist" in launch.output


def test_a_node_that_cannot_start_fails_the_launch(rig, launch_command):
    with child([*launch_command, "model:=/no/such.safetensors"]) as launch:
        assert launch.wait() != 0
        assert "no model file at /no/such.safetensors" in launch.output
