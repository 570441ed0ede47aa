"""The project as a user gets it, for tests that install it."""

import os
import re
import shutil
import sys
from pathlib import Path

from packaging.requirements import Requirement
from support.ros import child

ROOT = Path(__file__).parents[2]
SOURCES = ("toolseg_ros", "config", "launch", "requirements", "resource")


def copy_checkout(folder):
    """Copy what a build reads, so that building leaves nothing in the real checkout."""
    for name in SOURCES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in ROOT.iterdir():
        if path.is_file() and not path.name.startswith("."):
            shutil.copy(path, folder)
    return folder


def readme_commands():
    section = (ROOT / "README.md").read_text().partition("# Install on the robot\n")[2]
    return re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1].splitlines()


def locked(lock, **markers):
    """Map each library to the one version that a lock gives it, here or under `markers`."""
    lines = (ROOT / "requirements" / f"{lock}.lock").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    pins = [pin for pin in pins if not pin.marker or pin.marker.evaluate(markers)]
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    assert len(versions) == len(pins)
    return versions


def shipped_files():
    """List every file of the Python package, code and data alike."""
    files = (path for path in (ROOT / "toolseg_ros").rglob("*") if path.is_file())
    return {str(path.relative_to(ROOT)) for path in files if "__pycache__" not in path.parts}


def run(*command, status=0, **options):
    """Run a command to its end, check its exit status, and return what it printed."""
    with child(command, limit=300, **options) as process:
        assert process.wait() == status
        return process.output


def shell_without(*prefixes):
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


def built_workspace(folder):
    """Build a copy of the checkout with colcon, as a user would."""
    copy_checkout(folder / "src" / "toolseg")
    run(sys.executable, "-m", "colcon", "build", cwd=folder)
    return folder
