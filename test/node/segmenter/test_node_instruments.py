"""The topics of parts, ids and keypoints."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from support.ros import child, require_ros, wait_until

require_ros()
# ruff: noqa: E402

from sensor_msgs.msg import Image, PointCloud2
from support.live_rig import MS, active_rig, keypoints, pixels, raw
from support.painted_arms import read_paint, stereo_pair

from toolseg_ros import Prediction, Segmenter
from toolseg_ros.inference import Keypoints
from toolseg_ros.simulation import Scene

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[3] / "docs" / "node.md"
RGB = Scene(4, (320, 240)).render(0).rgb


@pytest.fixture(scope="module")
def expected():
    return Segmenter.load(device="cpu").predict(RGB)


def test_the_topics_cost_nothing_until_they_are_heard(expected, monkeypatch):
    with active_rig(device="cpu") as rig:
        with monkeypatch.context() as patch:
            for name in ("parts", "instruments_image", "tips", "arms_image"):
                patch.setattr(Prediction, name, property(lambda _: 1 / 0))
            patch.setattr(Keypoints, "of", None)
            for _ in range(3):  # The next mask shows that a frame's work is over.
                rig.mask(raw(RGB, rig.new_epoch()))
            wait_until(lambda: rig.value("masked") == "3", "diagnostics")
            assert rig.value("errors") == "0"
        for name, kind in {"parts": Image, "instruments": Image, "keypoints": PointCloud2}.items():
            rig.listen(f"/toolseg/{name}", kind)
        image = rig.send("/image", raw(RGB, rig.new_epoch()))
        parts, ids, cloud = (
            rig.answer(image, f"/toolseg/{name}") for name in ("parts", "instruments", "keypoints")
        )
        assert parts.encoding == ids.encoding == "mono8"
        np.testing.assert_array_equal(pixels(parts), expected.parts)
        np.testing.assert_array_equal(pixels(ids), expected.instruments_image)
        table = keypoints(cloud)
        assert table["id"].tolist() == [each.id for each in expected.instruments]
        tips = np.stack([table["tip_x"], table["tip_y"]], axis=1)
        np.testing.assert_allclose(tips, [each.tip for each in expected.instruments], atol=0.5)
        assert np.isnan(table["arm"]).all() and not cloud.is_dense

        blank = rig.send("/image", raw(np.full_like(RGB, (170, 60, 60)), rig.new_epoch()))
        assert keypoints(rig.answer(blank, "/toolseg/keypoints")).size == 0


def test_the_manuals_consumer_prints_the_tips(expected):
    (program,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.S)
    assert len([line for line in program.splitlines() if "import" not in line and line]) <= 10
    with active_rig(device="cpu") as rig, child([sys.executable, "-c", program]) as consumer:
        wait_until(
            lambda: rig.mask(raw(RGB, rig.new_epoch())).any() and consumer.output.count("\n") > 1,
            "two tips",
            consumer,
        )
        printed = np.loadtxt(consumer.output.splitlines()[:2])
    np.testing.assert_allclose(printed, [(t.id, *t.tip) for t in expected.instruments], atol=0.5)


@pytest.mark.parametrize("stereo", ["topics", "side_by_side"])
def test_an_instrument_has_one_id_in_both_eyes(tiny_model, monkeypatch, stereo):
    read_paint(monkeypatch)
    topics = ["/toolseg/instruments", "/toolseg/right/instruments"]
    with active_rig("image_right:=/right", model=tiny_model, stereo=stereo) as rig:
        for topic in topics:
            rig.listen(topic)
        start, eyes = rig.new_epoch(), stereo_pair()
        for stamp in range(start, start + 99 * MS, 33 * MS):
            if stereo == "topics":
                sent = [
                    rig.send(t, raw(e, stamp))
                    for t, e in zip(("/image", "/right"), eyes, strict=True)
                ]
            else:
                sent = [rig.send("/image", raw(np.hstack(eyes), stamp))] * 2
            left, right = map(pixels, map(rig.answer, sent, topics))
            assert left.max() == right.max() > 0
