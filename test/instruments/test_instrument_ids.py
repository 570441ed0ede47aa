from dataclasses import replace

import numpy as np
import pytest
from support.drawn_instruments import TISSUE, Tool, draw, drawing_reader

from toolseg_ros import Segmenter
from toolseg_ros.instruments import identity
from toolseg_ros.recordings import open_recording
from toolseg_ros.stream import Frame

LEFT, RIGHT = Tool(60j, 150 + 150j), Tool(400 + 80j, 260 + 160j, width=30)
TOP = Tool(180 + 0j, 190 + 100j, width=20)
EMPTY = draw()[0]


def ids(segmenter, *tools):
    """Return the id that most of each tool's pixels have."""
    rgb, truth = draw(*tools)
    image = segmenter.predict(rgb).instruments_image
    return [int(np.bincount(image[truth == n + 1]).argmax()) for n in range(len(tools))]


def share_right(prediction, truth):
    both = (truth > 0) & (prediction.mask > 0)
    return (prediction.instruments_image[both] == truth[both]).mean()


def test_the_instruments_share_out_the_mask():
    rgb, truth = draw(LEFT, RIGHT)
    prediction = drawing_reader().predict(rgb)
    assert [each.id for each in prediction.instruments] == [1, 2]
    assert share_right(prediction, truth) == 1
    assert np.array_equal(sum(each.mask for each in prediction.instruments), prediction.mask)
    with pytest.raises(ValueError, match="read-only"):
        prediction.instruments[0].mask[0] = 1


def test_an_empty_picture_has_none():
    prediction = drawing_reader().predict(EMPTY)
    assert prediction.instruments == () and not prediction.instruments_image.any()


@pytest.mark.parametrize("frames", [3, 12])
@pytest.mark.parametrize("parts", [True, False])
def test_ids_hold_from_apart_to_touching_to_crossed_and_back(frames, parts):
    segmenter = drawing_reader() if parts else drawing_reader(("mask",))
    shares = []
    for way in np.sin(np.linspace(0, np.pi, frames)):
        rgb, truth = draw(
            LEFT._replace(tip=LEFT.tip + way * (120 + 70j)),
            RIGHT._replace(tip=RIGHT.tip + way * (-130 + 70j)),
        )
        prediction = segmenter.predict(rgb)
        assert [each.id for each in prediction.instruments] == [1, 2]
        shares.append(share_right(prediction, truth))
    assert np.mean(shares) > (0.97 if parts else 0.93)


@pytest.mark.parametrize("round_view", [False, True])
def test_a_first_picture_of_a_hand_over_has_two_instruments(round_view):
    rgb, truth = draw(Tool(150j, 203 + 150j), Tool(400 + 150j, 197 + 152j))
    if round_view:
        rgb[:, :30] = rgb[:, -30:] = TISSUE
    prediction = drawing_reader().predict(rgb)
    assert share_right(prediction, truth) > 0.97
    apart = drawing_reader().predict(draw(LEFT)[0]).instruments[0]
    assert all(0 < each.confidence < apart.confidence <= 1 for each in prediction.instruments)


@pytest.mark.parametrize("tip", [230 - 15j, 230 + 20j])
def test_an_instrument_whose_tip_nears_or_leaves_the_edge_is_still_one(tip):
    assert len(drawing_reader().predict(draw(Tool(200j, tip))[0]).instruments) == 1


def test_an_instrument_is_one_on_both_sides_of_what_hides_its_middle():
    rgb, truth = draw(Tool(100j, 300 + 200j), Tool(400 + 30j, 270 + 70j))
    rgb[:, 70:150] = TISSUE
    assert share_right(drawing_reader().predict(rgb), truth) == 1


def test_an_instrument_regains_its_id_after_a_second_at_60_hz_and_a_newcomer_does_not_take_it():
    segmenter = drawing_reader()
    for _ in range(4):
        assert ids(segmenter, LEFT, RIGHT) == [1, 2]
    for _ in range(60):
        segmenter.predict(EMPTY)
    assert ids(segmenter, Tool(150 + 300j, 160 + 200j)) == [3]
    assert ids(segmenter, Tool(120j, 120 + 130j), RIGHT) == [1, 2]


def test_ids_outlast_a_gap_in_the_video_but_not_a_reset():
    segmenter = drawing_reader()
    assert ids(segmenter, LEFT) == [1] and ids(segmenter, LEFT, TOP) == [1, 3]
    frame = Frame("", draw(TOP)[0], np.full(18, np.nan, np.float32), starts_window=True)
    assert segmenter.predict_frame(frame).instruments[0].id == 3
    assert segmenter.predict_frame(replace(frame, rgb=frame.rgb[:260])).instruments[0].id == 3
    segmenter.reset()
    assert ids(segmenter, TOP) == [1]


@pytest.mark.slow
def test_ids_wrap_past_255_and_pass_over_those_in_use(monkeypatch):
    monkeypatch.setattr(identity, "_MEMORY", 0)
    segmenter, given = drawing_reader(), []
    alone, both = draw(LEFT)[0], draw(LEFT, TOP)[0]
    for _ in range(129):
        segmenter.predict(alone)
        stays, passing = segmenter.predict(both).instruments
        assert stays.id == 1
        given.append(passing.id)
    assert given == [*range(3, 256, 2), 3, 5]


def test_separate_runs_agree_whichever_instrument_each_sees_first():
    first, second = drawing_reader(), drawing_reader()
    assert ids(first, LEFT) == [1] and ids(second, RIGHT) == [2]
    assert ids(first, LEFT, RIGHT) == ids(second, LEFT, RIGHT) == [1, 2]


@pytest.mark.parametrize("order", [1, -1])
def test_linked_eyes_agree_where_separate_ones_do_not(order):
    left, right = drawing_reader(), drawing_reader()
    left.share_ids(right)
    views = [[Tool(x + 0j, x + 110j), Tool(60j, x - 90 + 150j)] for x in (215, 185)]
    assert ids(left.twin(), *views[0]) != ids(right.twin(), *views[1])
    eyes = list(zip((left, right), views, strict=True))[::order]
    for _ in range(2):
        first, second = (ids(eye, *view) for eye, view in eyes)
        assert first == second
    right.reset()
    assert ids(right, *views[1]) == ids(left, *views[0]) == first


def test_eyes_that_are_linked_late_come_to_agree():
    left, right = drawing_reader(), drawing_reader()
    ids(left, LEFT), ids(right, TOP)
    assert ids(left, LEFT, TOP) == ids(right, LEFT, TOP)[::-1] == [1, 3]
    left.share_ids(right)
    ids(left, LEFT, TOP), ids(right, LEFT, TOP)
    assert ids(left, LEFT, TOP) == ids(right, LEFT, TOP)


def test_a_frame_reports_the_same_however_it_is_reached():
    pictures = [draw(LEFT._replace(tip=LEFT.tip + 40 * n), RIGHT)[0] for n in range(5)]
    reading, idle = drawing_reader(), drawing_reader()
    expected = [
        (p.overlay(EMPTY), p.parts, p.instruments)[2] for p in map(reading.predict, pictures)
    ]
    assert [idle.predict(rgb) for rgb in pictures][-1].instruments == expected[-1]
    frames = [Frame("", rgb, np.full(18, np.nan, np.float32), False) for rgb in pictures]
    assert [p.instruments for _, p in idle.predict_all(frames)] == expected


@pytest.mark.parametrize("shape", [(16, 16), (20, 900), (900, 20), (90, 120)])
def test_noise_of_any_shape_gives_sound_instruments(shape):
    segmenter, rng = drawing_reader(), np.random.default_rng(0)
    for rgb in rng.integers(0, 256, (3, *shape, 3), np.uint8):
        prediction = segmenter.predict(rgb)
        numbers = [each.id for each in prediction.instruments]
        assert numbers == sorted(set(numbers))
        assert set(np.unique(prediction.instruments_image)) <= {0, *numbers}
        for x, y in filter(None, (p for e in prediction.instruments for p in (e.tip, e.wrist))):
            assert -1 < x < shape[1] and -1 < y < shape[0]


@pytest.mark.slow
def test_two_real_instruments_keep_their_ids_through_a_hand_over(real_data):
    segmenter = Segmenter.load(threads=1)
    frames = open_recording(real_data / "unlabelled" / "drylab_pegs.mp4").frames(segmenter.layout)
    for frame in (each for each in frames if 200 <= int(each.name) < 320):
        left, right = segmenter.predict_frame(frame).instruments
        assert (left.id, right.id) == (1, 2) and left.entry[0] < 288 < right.entry[0]
