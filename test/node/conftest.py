import pytest
from support.ros import require_ros

from toolseg_ros.inference import Segmenter


@pytest.fixture(scope="session")
def compiled(tiny_model):
    return Segmenter.load(tiny_model, "cpu")


@pytest.fixture
def reference(compiled):
    """A Segmenter with no past, to say what the node's masks should be."""
    return compiled.twin()


@pytest.fixture(scope="module")
def rig(tiny_model, compiled):
    """One node for a module's tests, which take turns with it."""
    require_ros()
    from support.live_rig import active_rig

    with active_rig(model=tiny_model, device="cpu") as shared:
        yield shared
