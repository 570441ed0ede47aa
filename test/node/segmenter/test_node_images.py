import itertools
import threading

import cv2
import numpy as np
import pytest
from support.ros import require_ros, wait_until

require_ros()
# ruff: noqa: E402

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import CompressedImage
from support.live_rig import MS, SECOND, picture, pixels, raw

from toolseg_ros.inference import Prediction, Segmenter

pytestmark = pytest.mark.slow


@pytest.fixture
def gate(monkeypatch):
    """Holds the inference thread inside `predict` until `gate.open` is set."""
    step = Segmenter.predict_frame

    def held(self, *arguments):
        if threading.current_thread().name.startswith("inference"):
            held.reached.set()
            assert held.open.wait(30)
        return step(self, *arguments)

    held.reached, held.open = threading.Event(), threading.Event()
    monkeypatch.setattr(Segmenter, "predict_frame", held)
    yield held
    held.open.set()


def test_the_very_first_frame_gets_a_packed_reliable_mask_with_its_header(rig, reference):
    rgb = picture(0, 130, 101)
    mask = rig.answer(rig.send("/image", raw(rgb, rig.new_epoch())))
    assert (mask.encoding, mask.width, mask.height, mask.step) == ("mono8", 130, 101, 130)
    assert set(mask.data) == {0, 255}
    assert np.array_equal(pixels(mask), reference.step(rgb))
    (publisher,) = rig.node.get_publishers_info_by_topic("/toolseg/mask")
    assert publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE


def test_diagnostics_carry_the_figures(rig):
    start = rig.new_epoch()
    for index in range(5):
        rig.mask(raw(picture(index), start + index * 33 * MS))
    wait_until(lambda: rig.value("size") == "64x48" and float(rig.value("rate_hz")) > 0)
    p50, p95, p99 = (float(rig.value(f"latency_p{p}_ms")) for p in (50, 95, 99))
    assert 0 < p50 <= p95 <= p99
    assert rig.value("device").startswith("cpu")
    assert (rig.value("camera"), rig.value("transport")) == ("/image", "Image, reliable")
    assert [rig.value(arm) for arm in ("PSM1", "PSM2", "ECM")] == ["silent"] * 3


def test_views_are_made_only_while_subscribed(rig, reference, monkeypatch):
    drawn, draw = [], Prediction.overlay
    monkeypatch.setattr(Prediction, "overlay", lambda *a: drawn.append(draw(*a)) or drawn[-1])
    rgb = picture(1)
    for _ in range(2):  # The second mask shows that the first frame's work is over.
        rig.mask(raw(rgb, rig.new_epoch()))
    assert not drawn

    views = [rig.listen("/toolseg/overlay"), rig.listen("/toolseg/probability")]
    views.append(rig.listen("/toolseg/mask/compressed", CompressedImage))
    wait_until(lambda: rig.mask(raw(rgb, rig.new_epoch())).any() and all(v.qsize() for v in views))
    overlay, probability, compressed = (view.get() for view in views)
    mask = reference.step(rgb)
    assert np.array_equal(pixels(overlay), drawn[0]) and not np.array_equal(drawn[0], rgb)
    assert np.array_equal(pixels(probability), reference.probability())
    assert np.array_equal(cv2.imdecode(np.array(compressed.data), cv2.IMREAD_UNCHANGED), mask)


def test_padded_bgr_gives_the_mask_of_the_clean_picture(rig, reference):
    rgb = picture(2)
    image = raw(np.pad(rgb[..., ::-1], [(0, 0), (0, 3), (0, 0)]), rig.new_epoch(), "bgr8")
    image.width -= 3
    assert np.array_equal(rig.mask(image), reference.step(rgb))


@pytest.mark.parametrize(
    ("step", "size", "resets", "words"),
    [
        (900 * MS, (64, 48), False, "masking /image"),
        (-5 * SECOND, (64, 48), True, "looping bag"),
        (2 * SECOND, (64, 48), True, "a gap of over a second"),
        (33 * MS, (80, 60), True, "the size changed from 64x48 to 80x60"),
    ],
    ids=["dropout", "loop", "gap", "size"],
)
def test_a_window_ends_only_at_a_seam(rig, reference, step, size, resets, words):
    start, before, after = rig.new_epoch(), picture(3), picture(4, *size)
    rig.mask(raw(before, start))
    alone = reference.twin().step(after)
    reference.step(before)
    continued = reference.step(after)
    assert size != (64, 48) or not np.array_equal(alone, continued)
    assert np.array_equal(rig.mask(raw(after, start + step)), alone if resets else continued)
    rig.says(words)


@pytest.mark.parametrize("words", ["stamps are zero", "stamps repeat"])
def test_useless_stamps_still_get_masks(rig, words):
    stamp = 0 if "zero" in words else rig.new_epoch()
    for index in range(3):
        assert rig.mask(raw(picture(index), stamp)).any()
    rig.says(words)


def test_the_newest_frame_wins_and_a_dropped_seam_still_resets(rig, reference, gate):
    start = rig.new_epoch()
    first = rig.send("/image", raw(picture(5), start))
    assert gate.reached.wait(30)
    rig.says("the network is still at work")
    dropped, received = int(rig.value("dropped")), int(rig.value("received"))
    rig.send("/image", raw(picture(6), start - 5 * SECOND))
    rig.send("/image", raw(picture(7), start - 5 * SECOND + 33 * MS))
    newest = rig.send("/image", raw(picture(8), start - 5 * SECOND + 66 * MS))
    wait_until(lambda: int(rig.value("received")) == received + 3)
    gate.open.set()
    rig.answer(first)
    assert np.array_equal(pixels(rig.answer(newest)), reference.step(picture(8)))
    assert int(rig.value("dropped")) == dropped + 2


@pytest.mark.parametrize(
    "damage", [{"height": 49}, {"encoding": "nonsense"}, {"width": 2**30, "step": 3 * 2**30}]
)
def test_a_malformed_image_is_counted_and_skipped_and_its_seam_kept(rig, reference, damage):
    malformed, start = int(rig.value("malformed")), rig.new_epoch()
    rig.mask(raw(picture(9), start))
    bad = raw(picture(9), start - 5 * SECOND)
    for field, value in damage.items():
        setattr(bad, field, value)
    rig.send("/image", bad)
    wait_until(lambda: int(rig.value("malformed")) == malformed + 1)
    rig.says("malformed image")
    mask = rig.mask(raw(picture(10), start - 5 * SECOND + 33 * MS))
    assert np.array_equal(mask, reference.step(picture(10)))


def test_an_inference_error_gives_no_mask_and_the_next_frame_recovers(rig, reference, monkeypatch):
    def fail(*_):
        raise RuntimeError("out of memory\nand a long story")

    start = rig.new_epoch()
    rig.mask(raw(picture(11), start))
    with monkeypatch.context() as patch:
        patch.setattr(Segmenter, "predict_frame", fail)
        rig.send("/image", raw(picture(12), start + 33 * MS))
        assert rig.says("inference failed: out of memory").level == DiagnosticStatus.ERROR
    # The next mask on the topic is this frame's, and owes nothing to the frames before the error.
    assert np.array_equal(rig.mask(raw(picture(13), start + 66 * MS)), reference.step(picture(13)))
    assert rig.value("errors") == "1"


def stream_until(rig, pictures, condition):
    stamps = itertools.count(rig.new_epoch(), 33 * MS)
    wait_until(lambda: rig.mask(raw(next(pictures), next(stamps))).size and condition())


@pytest.mark.parametrize("fault", ["frozen", "black"])
def test_a_dead_picture_is_masked_and_warned_of_until_it_lives_again(rig, fault):
    def warns():
        return f"the picture is {fault}" in rig.statuses["image"].message

    noise = (picture(n) // 16 for n in itertools.count())
    stream_until(rig, noise if fault == "black" else itertools.repeat(picture(0)), warns)
    assert rig.statuses["image"].level != DiagnosticStatus.OK
    stream_until(rig, map(picture, itertools.count()), lambda: not warns())


def test_the_node_publishes_to_no_robot_topic(rig):
    topics = {name for name, _ in rig.node.get_publisher_names_and_types_by_node("toolseg", "/")}
    foreign = {name for name in topics if not name.startswith("/toolseg/")}
    assert foreign == {"/diagnostics", "/parameter_events", "/rosout"}
