import cv2
import numpy as np
import pytest
from support.drawn_instruments import TISSUE, Tool, draw, drawing_reader

from toolseg_ros.instruments import without_specks
from toolseg_ros.stream import PALETTE

TOOL = Tool(80j, 220 + 170j)
NEAR = 4  # 1% of the width


def only(rgb, segmenter=None):
    (instrument,) = (segmenter or drawing_reader()).predict(rgb).instruments
    return instrument


def off(point, place):
    return abs(complex(*point) - place)


@pytest.mark.parametrize("entry", [80j, 400 + 250j, 250 + 0j, 120 + 300j])
def test_open_jaws_have_two_ends_with_the_tip_between_them(entry):
    tool = TOOL._replace(entry=entry, opening=1.0)
    found = only(draw(tool)[0])
    assert all(off(*pair) < NEAR for pair in zip(found.jaws, tool.ends[::-1], strict=True))
    assert found.tip == pytest.approx(np.mean(found.jaws, axis=0))
    assert off(found.wrist, tool.wrist) < NEAR and off(found.entry, entry) < 2 * NEAR


def test_closed_jaws_have_one_end_which_is_the_tip():
    found = only(draw(TOOL)[0])
    assert found.jaws == (found.tip, None) and off(found.tip, TOOL.tip) < NEAR
    assert found.width == pytest.approx(TOOL.width, rel=0.25)


def test_points_and_pixels_are_those_of_the_whole_frame_whatever_its_bars_and_size():
    rgb = cv2.resize(draw(TOOL)[0], None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    prediction = drawing_reader().predict(np.pad(rgb, ((20, 20), (160, 160), (0, 0))))
    (found,) = prediction.instruments
    assert off(found.tip, 2 * TOOL.tip + 160 + 20j) < 2 * NEAR
    assert np.array_equal(found.mask, prediction.mask)
    for place, part in ((TOOL.back(4), 85), (TOOL.wrist, 170), (TOOL.back(0.5), 255)):
        assert prediction.parts[round(2 * place.imag) + 20, round(2 * place.real) + 160] == part


def test_what_is_hidden_or_out_of_view_is_absent():
    segmenter, rgb = drawing_reader(), draw(TOOL)[0]
    assert only(rgb, segmenter).tip
    rgb[rgb[..., 2] == 255] = TISSUE
    no_jaws = only(rgb, segmenter)
    assert (no_jaws.tip, no_jaws.jaws) == (None, (None, None)) and no_jaws.wrist
    leaving = only(draw(Tool(200j, 230 - 15j))[0])
    assert leaving.tip is None and leaving.wrist
    entering = only(draw(Tool(-50 + 150j, 45 + 150j))[0])
    assert entering.wrist is None and off(entering.tip, 45 + 150j) < NEAR


def test_a_tip_behind_another_instrument_is_absent():
    rgb, _ = draw(Tool(150j, 210 + 150j), Tool(200 + 0j, 200 + 290j, width=40))
    rgb[(rgb[..., 2] == 255) & (np.arange(400) < 181)] = (150, 220, 170)  # Only its wrist shows.
    behind = min(drawing_reader().predict(rgb).instruments, key=lambda each: each.entry[0])
    assert behind.entry[0] < 5 and behind.tip is None


def test_a_model_without_parts_gives_a_tip_and_only_the_ends_of_a_fork():
    closed = only(draw(TOOL)[0], drawing_reader(("mask",)))
    assert off(closed.tip, TOOL.tip) < NEAR
    assert (closed.jaws, closed.wrist) == ((None, None), None)
    assert all(only(draw(TOOL._replace(opening=1.0))[0], drawing_reader(("mask",))).jaws)


def test_a_tip_follows_a_real_leap_at_once():
    segmenter = drawing_reader()
    for tip in (TOOL.tip, TOOL.tip + 15, TOOL.tip - 60j):
        assert off(only(draw(TOOL._replace(tip=tip))[0], segmenter).tip, tip) < NEAR


def test_a_jump_that_the_picture_does_not_show_is_bridged_then_withheld_then_believed():
    segmenter, rgb = drawing_reader(), draw(TOOL)[0]
    sure = only(rgb, segmenter)
    short = draw(TOOL)[0]
    short[:, 200:] = TISSUE
    read = segmenter._backend._function
    segmenter._backend._function = lambda frame: read(cv2.resize(short, frame.shape[1::-1]))
    found = [only(rgb, segmenter) for _ in range(16)]
    kinds = [each.tip and ("old" if off(each.tip, TOOL.tip) < NEAR else "new") for each in found]
    assert list(dict.fromkeys(kinds)) == ["old", None, "new"] and kinds.count(None) == 4
    assert found[kinds.index(None) - 1].confidence < 0.8 * sure.confidence


def test_the_overlay_gives_each_instrument_its_colour_and_marks_its_tip():
    tools = TOOL, Tool(400 + 50j, 290 + 100j)
    rgb, _ = draw(*tools)
    prediction = drawing_reader().predict(rgb)
    overlay = prediction.overlay(rgb)
    for tool, found, colour in zip(tools, prediction.instruments, PALETTE, strict=False):
        shaft = round(tool.back(3.5).imag), round(tool.back(3.5).real)
        assert overlay[shaft] == pytest.approx(0.65 * rgb[shaft] + 0.35 * np.array(colour), abs=1)
        assert tuple(overlay[round(found.tip[1]), round(found.tip[0])]) == colour
    assert np.array_equal(overlay[220:], rgb[220:])


def test_only_a_small_doubtful_spot_far_from_everything_is_a_speck():
    logits = np.full((112, 144), -6, np.float32)
    logits[50:60, :70] = 6  # an instrument
    logits[52:56, 73:77] = 2  # its jaw, parted from it
    logits[:4, 100:104] = 2  # one that comes in
    logits[20:24, 100:104] = 6  # a sure spot
    logits[80:100, 100:120] = 2  # a large one
    assert without_specks(logits) is logits
    speckled = logits.copy()
    speckled[20:24, 30:34] = 2
    assert np.array_equal(without_specks(speckled) > 0, logits > 0) and speckled[20, 30] == 2


def test_a_speck_is_in_neither_the_mask_of_step_nor_that_of_predict():
    clean, rgb = draw(TOOL)[0], draw(TOOL)[0]
    rgb[40:52, 300:312, 1] = 160
    prediction = drawing_reader().predict(rgb)
    assert np.array_equal(prediction.mask, drawing_reader().step(clean))
    assert np.array_equal(prediction.mask, drawing_reader().step(rgb))
    assert 100 < prediction.probability[46, 306] <= 127


@pytest.mark.parametrize("past", [55, 75, 110])
def test_crossed_instruments_keep_their_own_tips(past):
    meeting, entries = 205 + 180j, (60j, 400 + 70j)
    tools = [Tool(e, meeting + past * (meeting - e) / abs(meeting - e)) for e in entries]
    found = drawing_reader().predict(draw(*tools)[0]).instruments
    assert all(off(each.tip, tool.tip) < NEAR for each, tool in zip(found, tools, strict=True))
