from dataclasses import replace

import numpy as np
import pytest

from toolseg_ros.robot import PSM_CLASSIC, Camera, Skeleton
from toolseg_ros.simulation.instrument.grasp import Grasp
from toolseg_ros.simulation.instrument.tool import Tool
from toolseg_ros.stream import Part

CAMERA = Camera.centred((240, 160), 400)
STILL = np.zeros(2)


def side_view(roll, jaw):
    """A straight instrument that points right. At no roll, its jaws open across the picture."""
    base = np.array([[0, 0, -1, 0], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
    joints = [0, 0, 0.1, roll, 0, 0, jaw]
    base[:3, 3] = (-0.02, 0, 0.1) - Skeleton.posed(PSM_CLASSIC, base, joints).links[1, :3, 3]
    return Skeleton.posed(PSM_CLASSIC, base, joints)


def draw(tool, posed, colour=(0, 0, 0)):
    picture = np.full((160, 240, 3), colour, np.uint8)
    return picture, tool.draw(picture, CAMERA, posed, STILL, STILL)


@pytest.mark.parametrize("seed", range(6))
def test_a_held_thing_hides_the_far_jaw_and_not_the_near_one(seed):
    rng = np.random.default_rng(seed)
    tool = Tool(rng, np.zeros(3), 160, varied=False)
    grasp = Grasp(rng, tool.jaw_length)
    skeletons = [side_view(roll, grasp.jaw_angle) for roll in np.arange(0, 3.1, 0.2)]
    # Turned so that one jaw is nearer than the other, yet both would be seen.
    skeleton = min(skeletons, key=lambda s: abs(abs(s.links[2, 2, 0]) - 0.75))
    free = tool.pose(skeleton)
    solid = np.zeros((160, 240, 3), np.uint8)
    holding = replace(free, held=grasp.draw(solid, CAMERA, skeleton))

    (_, whole), (picture, seen) = draw(tool, free), draw(tool, holding)
    hidden = (whole > 0) & (seen == 0)
    assert hidden.sum() > 10
    assert solid[hidden].any(axis=1).mean() > 0.95
    assert (whole[hidden] == Part.JAWS).mean() > 0.95
    assert np.median(picture[hidden]) < 0.4 * np.median(picture[seen == Part.JAWS])
    tips = CAMERA.project(skeleton.jaw_tips[np.argsort(skeleton.jaw_tips[:, 2])])
    rows = [np.nonzero(mask & solid.any(axis=2))[0].mean() for mask in (seen > 0, hidden)]
    assert np.sign(rows[0] - rows[1]) == np.sign(tips[0, 1] - tips[1, 1])


def test_some_varied_jaws_take_the_colour_around_them_and_no_plain_ones_do():
    def greenness(seed, varied):
        tool = Tool(np.random.default_rng(seed), np.zeros(3), 160, varied)
        picture, parts = draw(tool, tool.pose(side_view(0, 0)), colour=(0, 200, 0))
        red, green, _ = picture[parts == Part.JAWS].astype(int).T
        return np.percentile(green - red, 10)

    assert max(greenness(seed, False) for seed in range(5)) < 15
    assert 5 < sum(greenness(seed, True) > 50 for seed in range(20)) < 18
