import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from toolseg_ros.robot.instrument import Shape, Skeleton
from toolseg_ros.robot.kinematics import ECM_CLASSIC, PSM_CLASSIC, PSM_SI

# Each arm, and how far its shaft's end is past the remote centre at zero insertion.
ARMS = [(PSM_CLASSIC, -0.0156), (PSM_SI, -0.0156), (ECM_CLASSIC, 0.0007)]


def samples(chain):
    values = np.random.default_rng(0).uniform(*chain.limits, (50, len(chain.joints)))
    values[:, 2] = values[:, 2].clip(0.02)
    return values


@pytest.mark.parametrize(("chain", "overhang"), ARMS)
def test_the_shaft_ends_where_spherical_coordinates_say(chain, overhang):
    for values in samples(chain):
        yaw, pitch, insertion = values[:3]
        axis = np.array([np.sin(yaw) * np.cos(pitch), -np.sin(pitch), -np.cos(yaw) * np.cos(pitch)])
        shaft = chain.frames(values)[3]
        np.testing.assert_allclose(shaft[:3, 2], axis, atol=1e-12)
        np.testing.assert_allclose(shaft[:3, 3], (insertion + overhang) * axis, atol=1e-12)
        np.testing.assert_allclose(chain.reach(shaft[:3, 3]), values[:3], atol=1e-9)


@pytest.mark.parametrize("chain", [PSM_CLASSIC, PSM_SI])
def test_the_jaws_agree_with_a_product_of_rotations(chain):
    """At zero the tool hangs along -z, pitches about -x and yaws about -y."""
    down = np.array([0, 0, -1.0])
    for values, jaw in zip(samples(chain), np.linspace(0, 1.3, 50), strict=True):
        yaw, pitch, insertion, roll, wrist_pitch, wrist_yaw = values
        shaft = Rotation.from_euler("YXZ", [-yaw, -pitch, -roll])
        wrist = shaft * Rotation.from_euler("x", -wrist_pitch)
        hinge = (insertion - 0.0156) * shaft.apply(down) + 0.0091 * wrist.apply(down)
        blades = [wrist * Rotation.from_euler("y", -wrist_yaw + s * jaw / 2) for s in (-1, 1)]
        tips = [hinge + 0.01 * blade.apply(down) for blade in blades]

        skeleton = Skeleton.posed(chain, np.eye(4), [*values, jaw])
        np.testing.assert_allclose(skeleton.jaw_tips, tips, atol=1e-12)


def test_a_longer_wrist_moves_the_jaws_along_it():
    joints = [0.2, 0.1, 0.1, 1, 0.8, -0.4, 0.5]
    usual = Skeleton.posed(PSM_CLASSIC, np.eye(4), joints)
    prograsp = Skeleton.posed(PSM_CLASSIC, np.eye(4), joints, Shape(0.0107, 0.01))
    along = (usual.links[2, :3, 3] - usual.wrist) / 0.0091
    np.testing.assert_allclose(prograsp.jaw_tips, usual.jaw_tips + 0.0016 * along, atol=1e-12)


def test_the_zero_pose_has_the_dvrks_tool_tip_axes():
    tooltip_offset = np.array([[0, -1, 0], [0, 0, 1], [-1, 0, 0]])
    axes = PSM_CLASSIC.frames(np.zeros(6))[-1][:3, :3] @ tooltip_offset
    np.testing.assert_allclose(axes, [[0, 1, 0], [1, 0, 0], [0, 0, -1]], atol=1e-12)


def test_a_base_pose_moves_the_whole_skeleton():
    base = np.eye(4)
    base[:3, :3], base[:3, 3] = Rotation.from_euler("z", np.pi / 2).as_matrix(), (1, 2, 3)
    joints = [0.2, 0.1, 0.1, 1, 0.3, -0.4, 0.5]
    x, y, z = Skeleton.posed(PSM_CLASSIC, np.eye(4), joints).tip
    np.testing.assert_allclose(Skeleton.posed(PSM_CLASSIC, base, joints).tip, (1 - y, 2 + x, 3 + z))


def test_a_real_dvrk_reports_the_same_motion_of_its_tool(real_data):
    """The robot's own base and tip frames are unknown, so compare distances and turns."""
    messages = {"/PSM2/measured_js": {}, "/PSM2/measured_cp": {}}
    with AnyReader([real_data / "unlabelled" / "psm2_joints_ros1.bag"]) as reader:
        wanted = [c for c in reader.connections if c.topic in messages]
        for connection, _, data in reader.messages(wanted):
            message = reader.deserialize(data, connection.msgtype)
            stamp = message.header.stamp
            messages[connection.topic][stamp.sec + stamp.nanosec / 1e9] = message
    joints, poses = messages.values()
    stamps = sorted(poses)[5:-5:20]
    nearest = [min(joints, key=lambda other: abs(other - stamp)) for stamp in stamps]
    ours = np.array([PSM_CLASSIC.frames(joints[stamp].position)[-1] for stamp in nearest])
    theirs = [poses[stamp].pose for stamp in stamps]

    places = np.array([(p.position.x, p.position.y, p.position.z) for p in theirs])
    assert pdist(places).max() > 0.02
    # The topics have their own stamps, and a few pairs are a control cycle apart.
    errors = np.abs(pdist(ours[:, :3, 3]) - pdist(places))
    assert np.median(errors) < 1e-5
    assert errors.max() < 2e-4
    turns = Rotation.from_quat([[getattr(p.orientation, axis) for axis in "xyzw"] for p in theirs])
    our_turns = Rotation.from_matrix(ours[:, :3, :3])
    angles = [(r[0].inv() * r).magnitude() for r in (our_turns, turns)]
    assert np.median(np.abs(angles[0] - angles[1])) < 1e-4
