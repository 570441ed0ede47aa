import numpy as np
import pytest

from toolseg_ros.simulation.corruptions import CORRUPTIONS, blood, darkness, smoke

BLACK, WHITE = (np.full((60, 80, 3), level, np.uint8) for level in (0, 255))


def opacity(corrupt, seed, seconds):
    return 1 - (corrupt(WHITE, seed, seconds).astype(float) - corrupt(BLACK, seed, seconds)) / 255


@pytest.mark.parametrize(("corrupt", "least", "most"), [(smoke, 0.2, 0.65), (blood, 0, 0.75)])
def test_veils_span_their_stated_opacity_and_drift_smoothly(corrupt, least, most):
    maps = np.array([opacity(corrupt, seed, 1.0) for seed in range(10)])
    assert maps.min() == pytest.approx(least, abs=0.01)
    assert maps.max() == pytest.approx(most, abs=0.01)
    assert np.abs(opacity(corrupt, 0, 1.03) - maps[0]).mean() < 0.01
    assert np.abs(opacity(corrupt, 0, 20.0) - maps[0]).mean() > 0.05


def test_darkness_leaves_a_quarter_of_the_light_with_fresh_noise():
    first, second = (darkness(WHITE, 0, seconds).astype(float) for seconds in (0, 1 / 30))
    assert first.mean() == pytest.approx(255 / 4, abs=0.2)
    assert (first - second).std() == pytest.approx(3 * np.sqrt(2), rel=0.05)


@pytest.mark.parametrize("name", ["smoke", "blood", "darkness"])
def test_corruptions_repeat_by_seed_and_leave_their_input(name):
    picture, corrupt = WHITE.copy(), CORRUPTIONS[name]
    np.testing.assert_array_equal(corrupt(picture, 1, 2.0), corrupt(picture, 1, 2.0))
    assert not np.array_equal(corrupt(picture, 1, 2.0), corrupt(picture, 2, 2.0))
    np.testing.assert_array_equal(picture, WHITE)
