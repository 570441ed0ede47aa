import numpy as np
import pytest

from toolseg_ros.simulation.green_screen import GreenScreenScene
from toolseg_ros.simulation.scene import Scene

SIZE = (160, 120)


@pytest.mark.parametrize("varied", [False, True])
def test_the_same_instruments_pass_the_same_places_nearly(varied):
    first, green = Scene(3, SIZE, varied), GreenScreenScene(3, SIZE, varied)
    for seconds in (0.5, 3.0, 11.0):
        then = green.clock(seconds)
        strayed = abs(green.joints(seconds) - first.joints(then))
        assert 0 < strayed.max() <= np.radians(0.5) + 1e-6
        assert strayed[[2, 9]].max() <= 0.0001 + 1e-6
        ours, theirs = green.render(seconds).mask > 0, first.render(then).mask > 0
        assert 0.9 < (ours & theirs).sum() / (ours | theirs).sum() < 1


def test_the_repeat_has_its_own_start_pace_and_pauses():
    clock = GreenScreenScene(0, SIZE).clock
    pace = np.diff([clock(seconds) for seconds in np.arange(-1, 20, 0.05)]) / 0.05
    assert clock(0) <= -0.1
    assert pace.min() == pytest.approx(0, abs=1e-9)
    assert 1.2 < pace.max() < 1.7


def test_the_screen_is_green_and_uneven_and_spills_on_the_instruments():
    first, green = Scene(0, SIZE), GreenScreenScene(0, SIZE)
    shot, before = green.render(1), first.render(green.clock(1))
    screen = shot.rgb[shot.mask == 0].astype(float)
    assert (screen[:, 1] > 1.5 * screen[:, 0]).mean() > 0.97
    assert np.percentile(screen[:, 1], 95) > 1.5 * np.percentile(screen[:, 1], 5)
    now, then = (each.rgb[each.mask > 0].mean(axis=0) for each in (shot, before))
    assert now[1] / now[0] > 1.15 * then[1] / then[0]
