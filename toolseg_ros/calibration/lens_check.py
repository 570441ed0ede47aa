"""Testing the intrinsics: the arms are fitted again through other lenses, which must do no better.

Wrong intrinsics can match the masks well with every depth wrong. Only perspective shows it.
"""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from toolseg_ros.arrays import Doubles
from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.least_squares import Guess, Problem
from toolseg_ros.calibration.unknowns import Unknowns
from toolseg_ros.errors import ToolsegError
from toolseg_ros.robot import Camera, Lens

_ZOOM, _PAN = 1.1, 0.12  # A step of the focal length, and one of the principal point in radians.
_ROUNDS, _MOST_STEPS = 4, 15
# For the zoom, and for a pan right and down: the share of the cost that a step must save, and that
# all must save for a refusal. Poor masks or a wrong delay pull the principal point far more easily.
_WORTH_A_STEP, _WORTH_A_REFUSAL = (0.003, 0.02, 0.02), np.array([0.05, 0.15, 0.15])
_TOLERATED_STEPS = 1  # A robot's own errors may move the best lens by a little.


class _Trial(NamedTuple):
    """The best fit through a camera that is some steps (zoom, right, down) from the given one."""

    problem: Problem
    fit: Guess
    steps: Doubles

    def after(self, step: Doubles, tolerance: float) -> "_Trial":
        """Change the camera, move the arms so that they look the same, and fit them again."""
        evidence, old = self.problem.evidence, self.problem.evidence.camera
        zoom, (right, down) = _ZOOM ** step[0], _PAN * step[1:]
        centre = old.cx + right * old.fx, old.cy + down * old.fy
        camera = Camera(old.size, zoom * old.fx, zoom * old.fy, *centre)
        unknowns, turn = self.fit.unknowns.copy(), Rotation.from_rotvec([down, -right, 0])
        poses = [unknowns[un.own(index)][un.POSE] for index in range(un.arm_count(unknowns))]
        if self.problem.motion.home is not None:
            unknowns[:3] = (Rotation.from_rotvec(unknowns[:3]) * turn.inv()).as_rotvec()
            unknowns[5] -= (zoom - 1) * poses[0][5]
        for pose in poses:
            pose[:3] = (turn * Rotation.from_rotvec(pose[:3])).as_rotvec()
            pose[3:] = camera.unproject(old.project(pose[3:]), zoom * pose[5])
        problem = self.problem._replace(evidence=replace(evidence, camera=camera))
        fit = problem.refine(unknowns, [2 * tolerance, tolerance], 5)
        return _Trial(problem, fit, self.steps + step)


def better_camera(problem: Problem, unknowns: Unknowns) -> tuple[Camera, Unknowns] | None:
    """Return a clearly different camera that fits clearly better, and its fit, if there is one."""
    tolerance = problem.tolerance(unknowns)
    given = _Trial(problem, problem.refine(unknowns, [tolerance], 5), np.zeros(3))
    best = _descend(given, tolerance, 1, _WORTH_A_STEP)
    saved = 1 - best.fit.cost / given.fit.cost
    if not (saved > _WORTH_A_REFUSAL[np.abs(best.steps) > _TOLERATED_STEPS]).any():
        return None
    # The user is told this camera, so it is worth placing more finely.
    best = _descend(best, tolerance, 0.5, (min(_WORTH_A_STEP),) * 3)
    return best.problem.evidence.camera, best.fit.unknowns


def _descend(best: _Trial, tolerance: float, size: float, worth: tuple[float, ...]) -> _Trial:
    """Step along each axis in turn, while that saves its share of the cost."""
    for _ in range(_ROUNDS):
        start = best
        for axis, sign in product(range(3), (1, -1)):
            for _ in range(_MOST_STEPS):
                trial = best.after(sign * size * np.eye(3)[axis], tolerance)
                if trial.fit.cost > (1 - worth[axis]) * best.fit.cost:
                    break
                best = trial
        if best is start:
            break
    return best


def lens_error(given: Camera, found: Camera) -> ToolsegError:
    """Compare the intrinsics that were given with those that were found, at any size."""
    found = Lens(found).resampled(given.size).camera
    return ToolsegError(
        f"the intrinsics do not fit these {given.size[0]}x{given.size[1]} pictures: they give "
        f"{_describe(given)}, but the arms' perspective shows roughly {_describe(found)}. "
        "Calibrate the camera at this size, crop and zoom. If that was done, check that no set-up "
        "joint moved during the recording"
    )


def _describe(camera: Camera) -> str:
    return f"a focal length of {camera.fx:.0f} and a centre at ({camera.cx:.0f}, {camera.cy:.0f})"
