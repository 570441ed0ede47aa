import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from toolseg_ros.robot.camera import Camera
from toolseg_ros.robot.instrument import Skeleton
from toolseg_ros.robot.kinematics import PSM_CLASSIC

CAMERA = Camera((640, 480), 1025.0, 990.0, 168.0, 234.0)


def straight_instrument(wrist, degrees):
    """A straight instrument from the right, whose far end turns `degrees` towards the camera."""
    base = np.eye(4)
    base[:3, :3] = Rotation.from_euler("y", 90 + degrees, degrees=True).as_matrix()
    base[:3, 3] = wrist + 0.1 * base[:3, 2]
    return Skeleton.posed(PSM_CLASSIC, base, [0, 0, 0.1156, 0, 0, 0, 0])


def test_projection_agrees_with_opencv_and_unprojects():
    points = np.random.default_rng(0).uniform((-0.1, -0.1, 0.02), (0.1, 0.1, 0.3), (40, 3))
    pixels = cv2.projectPoints(points, np.zeros(3), np.zeros(3), CAMERA.matrix, None)[0][:, 0]
    np.testing.assert_allclose(CAMERA.project(points), pixels, atol=1e-6)
    np.testing.assert_allclose(CAMERA.unproject(pixels, points[:, 2]), points, atol=1e-9)


@pytest.mark.parametrize("degrees", [-20, 0, 40, 70])
def test_the_shaft_covers_the_rays_that_hit_its_cylinder(degrees):
    wrist = np.array([0.004, 0.003, 0.08])
    skeleton = straight_instrument(wrist, degrees)
    back = -skeleton.links[0, :3, 2]
    rays = CAMERA.unproject(np.indices((640, 480)).T.astype(float), 1.0)
    normals = np.cross(rays, back)
    miss = np.abs(normals @ wrist) / np.linalg.norm(normals, axis=-1)
    past_the_wrist = np.s_[:, 290:]

    hit, drawn = (miss < 0.0042)[past_the_wrist], skeleton.silhouette(CAMERA)[past_the_wrist] > 0
    assert (hit & drawn).sum() / (hit | drawn).sum() > 0.97


def test_an_instrument_behind_the_camera_covers_nothing():
    assert not straight_instrument(np.array([0, 0, -0.05]), 0).silhouette(CAMERA).any()
