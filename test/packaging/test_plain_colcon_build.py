"""A plain `colcon build`, as the dVRK's guides have it, with none of the libraries installed."""

import ast
import sys
import venv

import pytest
from support.checkout import ROOT, built_workspace, readme_commands, run, shell_without

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = built_workspace(tmp_path_factory.mktemp("workspace"))
    venv.create(folder / ".bare", symlinks=True)
    for program in folder.glob("install/toolseg/lib/toolseg/*"):
        program.write_text(
            program.read_text().replace(sys.executable, f"{folder}/.bare/bin/python")
        )
    return folder


def in_terminal(workspace, *command, status):
    script = 'source "$0/install/local_setup.bash"; PATH=$0/.bare/bin:$PATH; exec "$@"'
    shell = shell_without("PYTHON", "LD_LIBRARY_PATH") | {"PATH": "/usr/bin:/bin"}
    return run("bash", "-c", script, workspace, *command, status=status, env=shell, cwd="/")


@pytest.mark.parametrize(
    "command",
    [
        "toolseg",
        "toolseg doctor",
        "segment_node",
        "replay_player bag",
        "replay_scorer",
        "python -m toolseg_ros segment bag --out masks",
        "python -m toolseg_ros.node.main",
        "python -m toolseg_ros.node.demo",
    ],
)
def test_every_program_gives_the_readmes_install_in_one_line(workspace, command):
    (line,) = in_terminal(workspace, *command.split(), status=1).splitlines()
    assert line.endswith("run: " + " && ".join([f"cd {workspace}", *readme_commands()]))


@pytest.mark.parametrize("name", ["segment", "replay"])
def test_the_launch_files_get_as_far_as_starting_those_programs(workspace, name):
    """`ros2 launch` runs on the system's Python, whatever has been installed."""
    tree = ast.parse((ROOT / f"launch/{name}.launch.py").read_text())
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    own = [ast.unparse(node) for node in imports if node.module.startswith("toolseg_ros")]
    assert own
    assert in_terminal(workspace, "python", "-c", "\n".join(own), status=0) == ""
