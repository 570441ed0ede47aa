import os
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """An empty cache, but for the hub's models and the exported graphs, which cannot go stale."""
    home, graphs = tmp_path_factory.mktemp("cache"), Path(__file__).parents[1] / ".graph_cache"
    graphs.mkdir(exist_ok=True)
    (home / "toolseg").mkdir()
    (home / "toolseg" / "graphs").symlink_to(graphs)
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(usual / "huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(home))
        yield


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A small `live` model whose random weights give masks that depend on every input."""
    from support.networks import random_network

    path = tmp_path_factory.mktemp("model") / "tiny.safetensors"
    random_network().to_file().write(path)
    return path


@pytest.fixture(scope="session")
def real_data():
    default = Path(__file__).parents[2] / "shared" / "data"
    path = Path(os.environ.get("TOOLSEG_REAL_DATA", default))
    if not path.is_dir():
        pytest.skip("real footage is not part of the project: set TOOLSEG_REAL_DATA to its folder")
    return path


@pytest.fixture
def toolseg(capfd):
    """Run the command line in this process."""
    from toolseg_ros.cli.main import run

    def run_command(*arguments):
        capfd.readouterr()
        code = run([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run_command
