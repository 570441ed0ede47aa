"""scripts/setup, in a copy of the checkout whose requirements are next to nothing."""

import platform
import shutil

import pytest
from support.checkout import ROOT, copy_checkout, run, shell_without


@pytest.mark.slow
def test_setup_works_until_it_has_finished_and_again_when_requirements_change(tmp_path):
    copy_checkout(tmp_path)
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    development = tmp_path / "requirements" / "development.txt"
    rclpy_wheels = tmp_path / "requirements" / "rclpy-wheels.txt"

    def setup(status=0):
        shell = shell_without("ROS_") | {"PIP_NO_INDEX": "1"}
        return run(tmp_path / "scripts" / "setup", status=status, env=shell)

    (tmp_path / ".venv" / "bin").mkdir(parents=True)  # As an interrupted first run leaves it.
    (tmp_path / "requirements" / "typing.lock").write_text("")
    development.write_text("pip")
    rclpy_wheels.write_text("./no-such-wheel")
    first = setup()
    if platform.machine() == "x86_64":
        assert "rclpy could not be installed" in first
        rclpy_wheels.write_text("pip")
        assert "Setting up" in setup()
    assert setup() == ""

    development.write_text("./no-such-wheel")
    assert "no-such-wheel" in setup(status=1)
    development.write_text(
        "pip"
    )  # As when it last finished, but the failed run may have harmed it.
    assert "Setting up" in setup()
