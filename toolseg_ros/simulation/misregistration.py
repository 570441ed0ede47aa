"""A scene's calibration, as wrong as a real one."""

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.robot import PSM_CLASSIC, Calibration, Skeleton
from toolseg_ros.simulation.scene import Scene

_RADIANS_A_METRE = 5.0  # So 5 mm at the wrist comes with a turn of 1.4 degrees.


def misregistered(scene: Scene, error: float, rng: Generator) -> Calibration:
    """Calibrate PSM1 and PSM2 so that each wrist is `error` metres off, and turned to match.

    The directions are random. An error of 0 gives the exact calibration.
    """
    joints, bases = scene.joints(0), {}
    for arm, own in (("PSM1", joints[:7]), ("PSM2", joints[7:14])):
        base = scene.base(arm, 0)
        wrist = Skeleton.posed(PSM_CLASSIC, base, own).links[1, :3, 3]
        shift, turn = (error * way / np.linalg.norm(way) for way in rng.normal(size=(2, 3)))
        move = np.eye(4)
        move[:3, :3] = cv2.Rodrigues(_RADIANS_A_METRE * turn)[0]
        move[:3, 3] = wrist + shift - move[:3, :3] @ wrist
        bases[arm] = move @ base
    return Calibration.exact(scene.camera, bases, joints[14:])
