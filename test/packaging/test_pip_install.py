"""A plain `pip install`, on a machine with no ROS, no extras and no checkout."""

import json
import re
import sys
import sysconfig
import venv
import zipfile
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

import av
import pytest
from packaging.requirements import Requirement
from support.checkout import ROOT, copy_checkout, run, shell_without, shipped_files

import toolseg_ros

pytestmark = pytest.mark.slow

PIP = (sys.executable, "-m", "pip")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    clone = copy_checkout(tmp_path_factory.mktemp("clone"))
    git = ("git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@localhost")
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--quiet", "--no-gpg-sign", "--message", "Test")
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, f"git+{clone.as_uri()}")
    return next(folder.glob("toolseg-*.whl"))


def required_by(distribution, found, extras=()):
    """Gather the installed distributions that pip would bring with this one."""
    for requirement in map(Requirement, distribution.requires or []):
        marker, key = requirement.marker, (requirement.name, *sorted(requirement.extras))
        wanted = not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras))
        if wanted and key not in found:
            found[key] = metadata.distribution(requirement.name)
            required_by(found[key], found, requirement.extras)
    return found


def link_into(site_packages, distribution):
    # A Debian package lists no files, only its top-level names.
    files = distribution.files or (distribution.read_text("top_level.txt") or "").split()
    for name in {Path(file).parts[0] for file in files} - {"..", "__pycache__"}:
        if not (site_packages / name).is_symlink():
            (site_packages / name).symlink_to(distribution.locate_file(name))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """Run a program of a venv that holds the wheel and only what the wheel declares."""
    home = tmp_path_factory.mktemp("home")
    shell = shell_without("PYTHON", "ROS_", "AMENT_", "LD_LIBRARY_PATH")
    venv.create(home / "venv", symlinks=True)
    run(*PIP, "--python", home / "venv", "install", "--no-deps", wheel, env=shell)
    site_packages = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": home / "venv"}))
    (package,) = metadata.distributions(name="toolseg", path=[str(site_packages)])
    for dependency in required_by(package, {}).values():
        link_into(site_packages, dependency)  # Links, in place of several gigabytes of torch.

    def run_installed(program, *arguments, **options):
        return run(home / "venv" / "bin" / program, *arguments, cwd=home, env=shell, **options)

    return run_installed


def test_the_wheel_holds_every_file_of_the_package(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    assert "toolseg_ros/models/starter.safetensors" in names
    assert {name for name in names if name.startswith("toolseg_ros/")} == shipped_files()


def test_the_three_versions_agree(wheel):
    manifest = ElementTree.parse(ROOT / "package.xml")
    assert wheel.name.split("-")[1] == manifest.findtext("version") == toolseg_ros.__version__


def test_the_offline_commands_work(installed, tmp_path):
    bag, model, masks, scores = (tmp_path / name for name in ("bag", "model", "masks", "scores"))
    installed("toolseg", "simulate", "--out", bag, "--frames", 12)
    installed("toolseg", "train", bag, "--config", "paper-small", "--minutes", 0.1, "--out", model)
    installed("toolseg", "segment", bag, "--out", masks)
    installed("toolseg", "evaluate", bag, "--json", scores, "--report", tmp_path / "report.html")
    assert model.is_file()
    assert len(list(masks.glob("masks/*.png"))) == 12
    assert json.loads(scores.read_text())["median_iou"] > 50


def test_the_node_says_that_it_needs_ros(installed):
    (line,) = installed("segment_node", status=1).splitlines()
    assert "rclpy" in line


def test_the_demo_runs_offline_and_says_so(installed, tmp_path):
    output = installed("python", "-m", "toolseg_ros.node.demo", "--out", tmp_path, "--frames", 6)
    assert "rclpy" in output
    assert re.search(r"simulation.*IoU \d.*offline", output.splitlines()[-1], re.IGNORECASE)
    with av.open(tmp_path / "overlay.mp4") as video:
        assert len(list(video.decode(video=0))) == 6
