import shlex
import sys
import threading
import time

import pytest
from support.ros import require_ros

from toolseg_ros.node.doctor import installation
from toolseg_ros.node.rig_view import RigView
from toolseg_ros.recordings import DelayEstimate, StreamStats

LEFT, RIGHT = "/rig/left/image_raw", "/rig/right/image_raw"


@pytest.fixture
def quick(monkeypatch):
    """Skip the checks of the installation, which import torch."""
    monkeypatch.setattr(installation, "check_installation", dict)


def line_under(heading, text):
    return next(line for line in text.splitlines() if line.startswith(heading))[13:]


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


def test_it_surveys_a_live_rig_and_suggests_no_command_topic(toolseg, quick):
    require_ros()
    from sensor_msgs.msg import CameraInfo, Image, JointState
    from support.live_rig import BEST_EFFORT, MS, empty_rig, joint_state, picture, raw

    done = threading.Event()

    def publish(rig):
        stamp = time.time_ns()
        while not done.wait(0.02):
            stamp += 40 * MS
            rig.advertise(LEFT, Image, BEST_EFFORT, heard=False).publish(raw(picture(0), stamp))
            jaw = rig.advertise("/PSM1/jaw/measured_js", JointState, heard=False)
            jaw.publish(joint_state(stamp, {"jaw": 0.1}))

    with empty_rig() as rig:
        rig.advertise(RIGHT, heard=False)
        rig.advertise("/rig/left/camera_info", CameraInfo, heard=False)
        rig.advertise("/PSM1/servo_jp", JointState, heard=False)
        (thread := threading.Thread(target=publish, args=[rig])).start()
        try:
            out = toolseg("doctor", "--seconds", 1.5).out
        finally:
            done.set()
            thread.join()

    assert line_under("Camera", out) == f"{LEFT}: Image, best effort"
    assert all(words in line_under(LEFT, out) for words in ("25.0 Hz", "64x48"))
    assert "PSM1: jaw" in out
    assert line_under("Video delay", out).startswith("cannot tell")
    assert line_under("Run", out) == f"ros2 launch toolseg segment.launch.py image:={LEFT}"
    assert line_under("Both eyes", out).endswith(f"image:={LEFT} image_right:={RIGHT}")
    recorded = f"{LEFT} /rig/left/camera_info /PSM1/jaw/measured_js"
    assert line_under("Record", out) == f"ros2 bag record {recorded}"


def view_of(*cameras):
    view = RigView(cameras=list(cameras), camera=cameras[0] if len(cameras) == 1 else None)
    view.survey.streams = {camera: StreamStats() for camera in cameras}
    return view


def test_the_launch_line_carries_what_was_measured(monkeypatch):
    view = view_of("/both")
    view.survey.streams["/both"].sizes[2560, 1024] += 1
    monkeypatch.setattr(view.survey.delay, "estimate", lambda: DelayEstimate(0.1204))
    assert view.commands()["Run"][0].endswith(":=/both stereo:=side_by_side video_delay:=0.12")


def test_each_of_several_cameras_gets_a_line_in_which_its_name_stays_text():
    lines = view_of("/a", "/b; $(c)").commands()["Run"]
    assert [shlex.split(line)[4:] for line in lines] == [["image:=/a"], ["image:=/b; $(c)"]]
