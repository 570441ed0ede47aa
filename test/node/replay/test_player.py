"""The player, over real DDS, heard by a listener that stands where the node does."""

from collections import defaultdict

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from support.label_files import Store
from support.ros import PLAYER, child, isolated_ros, require_ros, ros_node, wait_until

from toolseg_ros.labels import Origin
from toolseg_ros.simulation import IMAGE_TOPIC, MASK_TOPIC, write_bag

require_ros()

from rosgraph_msgs.msg import Clock  # noqa: E402
from sensor_msgs.msg import Image, JointState  # noqa: E402

pytestmark = pytest.mark.slow

LABELS = "/replay/ground_truth"
COMMANDS = ["/PSM1/servo_jp", "/PSM1/jaw/servo_jp", "/PSM1/move_jp", "/PSM1/setpoint_js"]
JOINTS = ["/ECM/measured_js"] + [f"/PSM{n}/{j}measured_js" for n in (1, 2) for j in ("", "jaw/")]
STORE = get_typestore(Stores.ROS2_HUMBLE)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A simulated bag's messages, and after each of PSM1's measurements every kind of command."""
    path = tmp_path_factory.mktemp("replay") / "simulated"
    write_bag(path, 5, seed=1, size=(96, 72))
    messages = []
    with AnyReader([path]) as reader:
        for connection, arrival, data in reader.messages():
            copies = COMMANDS if connection.topic == "/PSM1/measured_js" else []
            for topic in (connection.topic, *copies):
                messages.append((topic, connection.msgtype, arrival, data))
    return messages


def write(path, messages):
    with Writer(path, version=8) as writer:
        types = {topic: kind for topic, kind, *_ in messages}
        channels = {t: writer.add_connection(t, kind, typestore=STORE) for t, kind in types.items()}
        for topic, _, arrival, data in messages:
            writer.write(channels[topic], arrival, data)
    return path


def on_topic(recorded, topic):
    return [STORE.deserialize_cdr(data, kind) for name, kind, _, data in recorded if name == topic]


def stamp(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def pictures(messages):
    return [(stamp(message), bytes(message.data)) for message in messages]


def listen(node, heard, kind, *topics):
    for topic in topics:
        node.create_subscription(kind, topic, heard[topic].append, 100)


def offered_to(node):
    offers = node.get_publisher_names_and_types_by_node("replay_player", "/")
    return {topic for topic, _ in offers} - {"/rosout", "/parameter_events"}


def test_it_waits_for_the_node_and_plays_measurements_but_no_command(recorded, tmp_path):
    bag, heard = write(tmp_path / "bag with commands é", recorded), defaultdict(list)
    with isolated_ros(), ros_node("robot") as robot, child([*PLAYER, bag]) as player:
        listen(robot, heard, JointState, *JOINTS, *COMMANDS)
        listen(robot, heard, Image, IMAGE_TOPIC, LABELS)
        listen(robot, heard, Clock, "/clock")
        wait_until(lambda: "waiting" in player.output, "the player", player)
        wait_until(lambda: "replay_player" in robot.get_node_names(), "its name", player)
        wait_until(lambda: offered_to(robot) >= {*JOINTS, IMAGE_TOPIC, LABELS, "/clock"})
        with pytest.raises(pytest.fail.Exception):
            wait_until(lambda: any(heard.values()), timeout=1.5)
        assert offered_to(robot) == {*JOINTS, IMAGE_TOPIC, LABELS, "/clock"}

        with ros_node("toolseg") as node:
            node.create_subscription(Image, IMAGE_TOPIC, lambda _: None, 1)
            assert player.wait() == 0
        expected = {topic: on_topic(recorded, topic) for topic in (*JOINTS, IMAGE_TOPIC)}
        expected[LABELS] = on_topic(recorded, MASK_TOPIC)
        wait_until(lambda: all(len(heard[topic]) == len(expected[topic]) for topic in expected))

    assert not any(heard[topic] for topic in COMMANDS)
    for topic in (IMAGE_TOPIC, LABELS):
        assert pictures(heard[topic]) == pictures(expected[topic])
    for topic in JOINTS:
        assert [list(m.position) for m in heard[topic]] == [
            list(m.position) for m in expected[topic]
        ]
    first = heard["/clock"][0].clock
    assert first.sec * 10**9 + first.nanosec == recorded[0][2]


def test_labels_in_a_folder_go_out_with_their_frames_stamps(recorded, tmp_path):
    bag = write(tmp_path / "run", [message for message in recorded if message[0] != MASK_TOPIC])
    third, heard = stamp(on_topic(recorded, IMAGE_TOPIC)[2]), defaultdict(list)
    (tmp_path / "run_masks").mkdir()
    cv2.imwrite(str(tmp_path / "run_masks" / f"{third}.png"), np.eye(4, dtype=np.uint8))
    with isolated_ros(), ros_node("toolseg") as node:
        listen(node, heard, Image, IMAGE_TOPIC, LABELS)
        with child([*PLAYER, bag, "--wait-for-scorer"]) as player:
            assert player.wait() == 0
        wait_until(lambda: heard[LABELS], "the label")
    assert pictures(heard[LABELS]) == [(third, (255 * np.eye(4, dtype=np.uint8)).tobytes())]


def test_a_correction_in_the_store_replaces_the_recorded_label(recorded, tmp_path):
    bag, heard = write(tmp_path / "run", recorded), defaultdict(list)
    expected = dict(pictures(on_topic(recorded, MASK_TOPIC)))
    third, correction = list(expected)[2], 255 * np.eye(72, 96, dtype=np.uint8)
    Store(bag).put(str(third), correction, Origin.PERSON)
    with isolated_ros(), ros_node("toolseg") as node:
        listen(node, heard, Image, IMAGE_TOPIC, LABELS)
        with child([*PLAYER, bag, "--wait-for-scorer"]) as player:
            assert player.wait() == 0
        wait_until(lambda: len(heard[LABELS]) >= 5, "the labels")
    assert sorted(pictures(heard[LABELS])) == [*(expected | {third: correction.tobytes()}).items()]


@pytest.mark.parametrize("topic", ["/PSM1/measured_js", "/PSM3/measured_js"])
def test_it_refuses_a_domain_on_which_a_robot_publishes(recorded, tmp_path, topic):
    bag, heard = write(tmp_path / "bag", recorded), defaultdict(list)
    with isolated_ros(), ros_node("toolseg") as node:
        node.create_publisher(JointState, topic, 1)
        listen(node, heard, JointState, *JOINTS)
        listen(node, heard, Image, IMAGE_TOPIC)
        with child([*PLAYER, bag]) as player:
            assert player.wait() == 1
            assert f"something else publishes {topic}" in player.output.splitlines()[-1]
    assert not any(heard.values())


def test_it_stops_when_a_robot_appears(recorded, tmp_path):
    bag, heard = write(tmp_path / "bag", recorded), defaultdict(list)
    with isolated_ros(), ros_node("toolseg") as node:
        listen(node, heard, Image, IMAGE_TOPIC)
        listen(node, heard, Clock, "/clock")
        with child([*PLAYER, bag, "--rate=0.01"]) as player:
            wait_until(lambda: heard["/clock"], "the playing", player)
            node.create_publisher(JointState, "/ECM/measured_js", 1)
            assert player.wait() == 1
            assert "something else publishes /ECM/measured_js" in player.output


def test_ctrl_c_is_a_clean_exit(recorded, tmp_path):
    with isolated_ros(), child([*PLAYER, write(tmp_path / "bag", recorded)]) as player:
        wait_until(lambda: "waiting" in player.output, "the player", player)
        assert player.stop() == 0
        assert "Traceback" not in player.output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent"], "absent does not exist"),
        ([".", "--stereo=topics"], "no camera for the right eye"),
        ([".", "--rate=0"], "rate"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, cause):
    cv2.imwrite(str(tmp_path / "frame.png"), np.zeros((4, 4), np.uint8))
    with isolated_ros(), child([*PLAYER, *arguments], cwd=tmp_path) as player:
        assert player.wait() == 1
        (line,) = player.output.splitlines()
    assert cause in line
