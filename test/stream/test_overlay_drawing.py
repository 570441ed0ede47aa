import numpy as np

from toolseg_ros.stream.overlay import COLOUR, draw_overlay


def test_the_instrument_is_tinted_and_outlined_and_nothing_else_changes():
    rgb = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
    rgb.flags.writeable = False
    mask = np.zeros((40, 60), np.uint8)
    assert np.array_equal(draw_overlay(rgb, mask), rgb)

    mask[10:30, 20:50] = mask[35:38, 2:5] = 255
    overlay = draw_overlay(rgb, mask)
    assert np.array_equal(overlay[mask == 0], rgb[mask == 0])
    assert (overlay[10, 20:50] == COLOUR).all() and (overlay[10:30, 49] == COLOUR).all()
    inside = np.s_[11:29, 21:49]
    np.testing.assert_allclose(
        overlay[inside], 0.65 * rgb[inside] + 0.35 * np.array(COLOUR), atol=1
    )
