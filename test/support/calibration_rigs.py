"""A rig of known geometry, whose masks are ray-traced without the product's drawing code."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from toolseg_ros.robot import ECM_CLASSIC, PSM_CLASSIC, Skeleton
from toolseg_ros.stream import JointLayout

SIZE, INTRINSICS = (160, 120), "150,150,76,62"
MATRIX = np.array([[150.0, 0, 76], [0, 150, 62], [0, 0, 1]])
ECM_HOME = np.array([0.2, -0.1, 0.1, 0.0])


def pose(degrees, shift):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("ZYX", degrees, degrees=True).as_matrix()
    matrix[:3, 3] = shift
    return matrix


def base_reaching(wrist, bearing, spin):
    """A base in the camera frame whose wrist is at `wrist` with an insertion of 0.14 m."""
    base = pose([bearing, 115, 0], [0, 0, 0]) @ pose([spin, 0, 0], [0, 0, 0])
    base[:3, 3] = wrist + (0.14 - 0.0156) * base[:3, 2]
    return base


BASES = {
    "PSM1": base_reaching(np.array([0.016, 0.004, 0.085]), 15, 70),
    "PSM3": base_reaching(np.array([-0.02, -0.004, 0.09]), 200, -130),
}


def waving(count, seed, spans):
    """Smooth motion (count, channels) of the given half-widths."""
    rng = np.random.default_rng(seed)
    speeds, phases = rng.uniform(0.25, 0.6, len(spans)), rng.uniform(0, 6, len(spans))
    return np.sin(np.outer(np.arange(count), speeds) + phases) * spans


def arm_joints(count, seed, spans=(0.1, 0.1, 0.008, 1.5, 0.6, 0.6, 0.4)):
    return np.array([0, 0, 0.14, 0, 0, 0, 0.45]) + waving(count, seed, spans)


def view(ecm, mount):
    """The camera at `ECM_HOME`, seen from the camera now."""
    now, home = (ECM_CLASSIC.frames(joints)[-1] @ mount for joints in (ecm, ECM_HOME))
    return np.linalg.inv(now) @ home


def true_skeleton(arm, joints, seen_from=None):
    base = BASES[arm] if seen_from is None else seen_from @ BASES[arm]
    return Skeleton.posed(PSM_CLASSIC, base, joints)


def rays(distortion=None):
    pixels = np.indices(SIZE, float).T.reshape(-1, 1, 2)
    flat = cv2.undistortPoints(pixels, MATRIX, None if distortion is None else np.array(distortion))
    through = np.pad(flat[:, 0], ((0, 0), (0, 1)), constant_values=1)
    return through / np.linalg.norm(through, axis=1, keepdims=True)


def traced(skeletons, through):
    """Mark each ray that passes within a rod's radius of it."""
    hit = np.zeros(len(through), bool)
    for skeleton in skeletons:
        wrist, grip = skeleton.links[1:3, :3, 3]
        thickness = 0.003 if skeleton.shape.wrist_length < 0.0105 else 0.004
        rods = [(wrist, wrist - 0.12 * skeleton.links[0, :3, 2], 0.0042), (wrist, grip, thickness)]
        ends = skeleton.jaw_tips - 0.0012 * skeleton.links[2:, :3, 2]  # Round ends reach the tips.
        for start, end, radius in [*rods, *((grip, end, 0.0012) for end in ends)]:
            near, run = np.cross(through, start), np.cross(through, end - start)
            share = np.clip(-(near * run).sum(1) / ((run * run).sum(1) + 1e-15), 0, 1)
            hit |= np.linalg.norm(near + share[:, None] * run, axis=1) < radius
    return hit.reshape(SIZE[::-1]).astype(np.uint8) * 255


def write_folder(path, masks, joints, images=None):
    """`joints` maps each arm to its rows."""
    for name, pictures in (("ground_truth", masks), ("images", images or [])):
        for index, picture in enumerate(pictures):
            (path / name).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path / name / f"{index:03}.png"), picture)
    header = ",".join(["frame", *JointLayout.of_arms(*joints).channels])
    table = np.column_stack([np.arange(len(masks)), *joints.values()])
    formats = ["%d"] + ["%.6f"] * (table.shape[1] - 1)
    np.savetxt(path / "joints.csv", table, formats, ",", header=header, comments="")
    return path


def plain_folder(path, joints, shown=None):
    """A fixed camera that sees the arms in `shown`, by default as `joints` says."""
    shown, through = shown or joints, rays()
    count = len(next(iter(shown.values())))
    masks = [
        traced([true_skeleton(a, j[i]) for a, j in shown.items()], through) for i in range(count)
    ]
    return write_folder(path, masks, joints)
