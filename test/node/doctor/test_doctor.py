import shlex
import sys
import time
from contextlib import contextmanager
from itertools import takewhile

import numpy as np
import pytest
from support.ros import in_thread, require_ros

from toolseg_ros.node.doctor import installation
from toolseg_ros.node.doctor.rig import Rig
from toolseg_ros.recordings import StreamStats
from toolseg_ros.recordings.inspect.video_delay import DelayEstimate
from toolseg_ros.simulation.dvrk import StockDvrk
from toolseg_ros.simulation.messages import image_message
from toolseg_ros.stream import DEFAULT_LAYOUT, SECOND

LEFT, RIGHT = "/rig/left/image_raw", "/rig/right/image_raw"


@pytest.fixture
def quick(monkeypatch):
    """Skip the checks of the installation, which import torch."""
    monkeypatch.setattr(installation, "check_installation", dict)


def line_under(heading, text):
    return next(line for line in text.splitlines() if line.startswith(heading))[13:]


@pytest.mark.slow
def test_with_no_ros_it_still_checks_the_installation(toolseg, monkeypatch, tmp_path):
    import torch

    (tmp_path / "cv_bridge.py").write_text("raise ImportError('built for NumPy 1')")
    (script := tmp_path / "lib" / "toolseg" / "segment_node").parent.mkdir(parents=True)
    script.write_text("#!/no/such/python3\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", "/no/such.xml")
    monkeypatch.setitem(sys.modules, "rclpy", None)
    result = toolseg("doctor")
    assert result.code == 0
    assert sys.executable in line_under("Python", result.out)
    assert "PROBLEM: the node runs on /no/such/python3" in result.out
    assert line_under("torch", result.out) == torch.__version__
    assert ("the CPU is used" in line_under("CUDA", result.out)) != torch.cuda.is_available()
    assert "PROBLEM: it fails (ImportError: built for NumPy 1)" in result.out
    assert "/no/such.xml, which does not exist" in line_under("DDS profile", result.out)
    assert line_under("ROS", result.out).startswith("not found")
    assert line_under("Run", result.out) == "ros2 launch toolseg segment.launch.py"


@contextmanager
def live_dvrk():
    require_ros()
    from support.live_rig import empty_rig, moving_frames

    from toolseg_ros.node.replay.player import Player

    dvrk = StockDvrk(DEFAULT_LAYOUT, "rig")

    def play(is_done):
        frames = takewhile(lambda _: not is_done(), moving_frames(dvrk.layout, 1500))
        player.play(dvrk.messages(frames, player.is_heard))

    with empty_rig() as rig:
        player = Player(rig.node, dvrk.topics)
        with in_thread(play):
            yield rig


@pytest.mark.slow
def test_it_surveys_a_stock_dvrk_and_suggests_no_command_topic(toolseg, quick):
    with live_dvrk() as rig:
        from sensor_msgs.msg import JointState

        rig.advertise("/PSM1/servo_jp", JointState, heard=False)
        out = toolseg("doctor", "--seconds", 1.5).out

    assert line_under("Camera", out) == f"{LEFT}: Image, reliable"
    assert all(words in line_under(LEFT, out) for words in ("25.0 Hz", "64x48"))
    assert "PSM1: yaw, pitch, insertion, roll, wrist_pitch, wrist_yaw, jaw" in out
    assert "PROBLEM" not in out
    assert line_under("Video delay", out).startswith("cannot tell")
    assert line_under("Run", out) == f"ros2 launch toolseg segment.launch.py image:={LEFT}"
    assert line_under("Both eyes", out).endswith(f"image:={LEFT} image_right:={RIGHT}")
    arms = [f"/{arm}/measured_js" for arm in ("ECM", "PSM1/jaw", "PSM1", "PSM2/jaw", "PSM2")]
    recorded = ["ros2", "bag", "record", LEFT, "/rig/left/camera_info", *arms]
    assert line_under("Record", out).split() == recorded


@pytest.mark.slow
def test_it_names_a_frozen_best_effort_camera_that_has_two_publishers(toolseg, quick):
    require_ros()
    from sensor_msgs.msg import Image
    from support.live_rig import BEST_EFFORT, empty_rig, picture, raw

    def publish(is_done):
        while not is_done():
            camera.publish(raw(picture(0), time.time_ns()))
            time.sleep(0.04)

    with empty_rig() as rig:
        camera = rig.advertise(LEFT, Image, BEST_EFFORT, heard=False)
        rig.node.create_publisher(Image, LEFT, 1)
        with in_thread(publish):
            out = toolseg("doctor", "--seconds", 2).out
    assert line_under("Camera", out) == f"{LEFT}: Image, best effort"
    assert "PROBLEM: the picture is frozen" in out
    assert f"PROBLEM: {LEFT} has 2 publishers" in out


def view_of(*cameras):
    view = Rig(cameras=list(cameras), camera=cameras[0] if len(cameras) == 1 else None)
    view.survey.streams = {camera: StreamStats() for camera in cameras}
    return view


def test_the_launch_line_carries_what_was_measured(monkeypatch):
    view = view_of("/both")
    view.side_by_side = True
    monkeypatch.setattr(view.survey.delay, "estimate", lambda: DelayEstimate(0.1204))
    assert view.commands()["Run"][0].endswith(":=/both stereo:=side_by_side video_delay:=0.12")


def test_a_malformed_image_is_named_even_after_another_problem():
    view, black = view_of("/a"), np.zeros((8, 8, 3), np.uint8)
    for number in range(1, 8):
        image = image_message(number * SECOND // 2, black)
        image.data = image.data[: -number if number > 5 else None]
        view.add_image("/a", image, number * SECOND // 2)
    _, malformed, dark = view.findings()["Camera"]
    assert "malformed image" in malformed and "the picture is black" in dark


def test_each_of_several_cameras_gets_a_line_in_which_its_name_stays_text():
    lines = view_of("/a", "/b; $(c)").commands()["Run"]
    assert [shlex.split(line)[4:] for line in lines] == [["image:=/a"], ["image:=/b; $(c)"]]
