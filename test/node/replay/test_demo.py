import re
import sys

import av
import pytest
from support.checkout import run
from support.ros import isolated_ros

pytestmark = pytest.mark.slow


def test_the_demo_plays_into_the_real_node_and_replaces_its_last_video(tmp_path):
    (tmp_path / "overlay.mp4").write_text("from the last run")
    with isolated_ros():
        demo = (sys.executable, "-m", "toolseg_ros.node.demo")
        line = run(*demo, "--out", tmp_path, "--frames", 15).splitlines()[-1]
    found = re.match(r"Simulation: median IoU (\S+) .* \d+ of 15 .* latency \d+ ms .*DDS", line)
    assert float(found[1]) > 50
    with av.open(tmp_path / "overlay.mp4") as video:
        pictures = list(video.decode(video=0))
    assert 1 <= len(pictures) <= 15  # A busy machine drops frames.
    assert (pictures[0].width, pictures[0].height) == (640, 480)
