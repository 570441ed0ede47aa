"""The README's install for the robot, followed word for word."""

import os
import re
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from support.checkout import ROOT, copy_checkout, locked, readme_commands, run, shipped_files
from support.ros import child, isolated_ros, require_ros, ros_node, wait_until

pytestmark = pytest.mark.slow


def robot_shell():
    """The tests' own venv plays the system's packages, so torch is not installed again."""
    python = str(Path(sys._base_executable).parent)
    return os.environ | {
        "PYTHONUSERBASE": sys.prefix,
        "PATH": os.pathsep.join([python, os.defpath]),
    }


def new_terminal(*command):
    """Wrap a command in what the README says to repeat in each terminal."""
    setup = [line for line in readme_commands() if line.startswith("source ")]
    return ["bash", "-ec", "\n".join([*setup, 'exec "$@"']), "bash", *command]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    copy_checkout(folder / "src" / "toolseg")
    # The dVRK's guides have people build first, and the install has to work on top of that.
    run(sys.executable, "-m", "colcon", "build", cwd=folder)
    run("bash", "-ec", "\n".join(readme_commands()), cwd=folder, env=robot_shell())
    return folder


def in_workspace(workspace, *command):
    return run(*new_terminal(*command), cwd=workspace, env=robot_shell())


def test_the_venv_suits_cv_bridge_and_the_system_is_untouched(workspace):
    import numpy

    report = "import cv2, numpy, toolseg_ros as t; print(numpy.__version__, cv2.__version__, t)"
    found = in_workspace(workspace, "python", "-c", report)
    assert re.match(rf"1\.\S+ 4\.\S+ .*{re.escape(str(workspace))}", found)
    assert version("numpy") == numpy.__version__


def test_it_takes_the_locked_versions(workspace):
    names = ["av", "numpy", "onnxruntime", "opencv-python-headless", "setuptools"]
    report = f"from importlib.metadata import version; print(*map(version, {names}))"
    found = in_workspace(workspace, "python", "-c", report).split()
    assert found == [locked("robot")[name] for name in names]


def test_the_command_on_the_path_and_the_installed_node_segment(workspace, tmp_path):
    require_ros()
    from sensor_msgs.msg import Image

    assert in_workspace(workspace, "which", "toolseg").startswith(str(workspace))
    in_workspace(workspace, "toolseg", "simulate", "--out", tmp_path / "bag", "--frames", 3)
    in_workspace(workspace, "toolseg", "segment", tmp_path / "bag", "--out", tmp_path / "out")
    assert len(list(tmp_path.glob("out/masks/*.png"))) == 3

    # Where `ros2 run` looks. The venv is not activated: the program must find torch by itself.
    program = "source install/setup.bash; exec install/toolseg/lib/toolseg/segment_node"
    assert str(workspace / ".venv") in (workspace / program.split()[-1]).read_text().split()[0]
    picture = Image(height=48, width=64, step=192, encoding="rgb8", data=bytes(48 * 192))
    masks = []
    with (
        isolated_ros(),
        ros_node() as node,
        child(["bash", "-c", program], cwd=workspace, env=robot_shell()) as segmenter,
    ):
        camera = node.create_publisher(Image, "/rig/left/image_raw", 1)
        node.create_timer(0.1, lambda: camera.publish(picture))
        node.create_subscription(Image, "/toolseg/mask", masks.append, 1)
        wait_until(lambda: masks, "a mask", segmenter, timeout=110)
    assert (masks[0].height, masks[0].width, masks[0].encoding) == (48, 64, "mono8")


def test_a_build_without_symlinks_installs_every_file(workspace):
    places = ("--build-base", "copied/build", "--install-base", "copied/install")
    in_workspace(workspace, "python", "-m", "colcon", "build", "--paths", "src/toolseg", *places)
    prefix = workspace / "copied" / "install" / "toolseg"
    (package,) = prefix.rglob("*-packages/toolseg_ros")
    assert [name for name in shipped_files() if not (package.parent / name).is_file()] == []
    for path in [*ROOT.glob("launch/*.py"), *ROOT.glob("config/*"), ROOT / "package.xml"]:
        assert (prefix / "share" / "toolseg" / path.relative_to(ROOT)).is_file()
    assert os.access(prefix / "lib" / "toolseg" / "segment_node", os.X_OK)
