import os
import sys

import pytest
from support.ros import child, isolated_ros, ros_node, wait_until

from toolseg_ros.errors import ToolsegError
from toolseg_ros.node import isolation
from toolseg_ros.node.isolation import isolated_environment, private_domain, private_graph

LAB_SHELL = {
    "ROS_DOMAIN_ID": "7",
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
    "ROS_LOCALHOST_ONLY": "0",
    "ROS_STATIC_PEERS": "robot",
    "ROS_DISCOVERY_SERVER": "robot:11811",
    "RMW_IMPLEMENTATION": "robot_middleware",
    "FASTRTPS_DEFAULT_PROFILES_FILE": "robot.xml",
    "CYCLONEDDS_URI": "robot.xml",
    "HOME": "/home/lab",
}


@pytest.mark.parametrize(("distro", "localhost_only"), [("humble", "1"), ("jazzy", None)])
def test_nothing_that_names_the_robot_survives(distro, localhost_only):
    environment = isolated_environment(42, LAB_SHELL | {"ROS_DISTRO": distro})
    assert not [value for value in environment.values() if "robot" in value]
    assert environment["ROS_DOMAIN_ID"] == "42"
    assert environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    assert environment.get("ROS_LOCALHOST_ONLY") == localhost_only
    assert environment["HOME"] == "/home/lab"


def only_choice(monkeypatch, domain):
    monkeypatch.setattr(isolation, "DOMAINS", [domain])


def assert_no_domain_is_free():
    with pytest.raises(ToolsegError, match="in use"), private_domain():
        pass


def test_the_shells_domain_is_never_chosen(monkeypatch):
    with private_domain() as free:
        only_choice(monkeypatch, free)
    monkeypatch.setenv("ROS_DOMAIN_ID", str(free))
    assert_no_domain_is_free()


def test_a_reserved_domain_is_not_given_twice(monkeypatch):
    with private_domain() as taken:
        only_choice(monkeypatch, taken)
        assert_no_domain_is_free()


def test_a_domain_with_a_running_node_is_not_chosen(monkeypatch):
    with isolated_ros() as domain:
        node = ros_node()
        node.__enter__()
    try:  # The reservation has ended, so only the node's own ports mark the domain.
        only_choice(monkeypatch, domain)
        assert_no_domain_is_free()
    finally:
        node.__exit__(None, None, None)


def test_the_shell_is_restored(monkeypatch):
    monkeypatch.setenv("ROS_STATIC_PEERS", "127.0.0.1")
    before = dict(os.environ)
    with private_graph():
        assert "ROS_STATIC_PEERS" not in os.environ
    assert dict(os.environ) == before


@pytest.mark.slow
def test_a_child_joins_the_graph_of_its_test_and_no_other():
    program = "import rclpy; rclpy.init(); rclpy.spin(rclpy.create_node('visitor'))"
    with (
        isolated_ros(),
        ros_node("outsider") as outsider,
        isolated_ros(),
        ros_node() as insider,
        child([sys.executable, "-c", program]) as visitor,
    ):
        wait_until(lambda: "visitor" in insider.get_node_names(), "the visitor", visitor)
        assert outsider.get_node_names() == ["outsider"]


@pytest.mark.slow
def test_a_child_ends_at_its_time_limit():
    with child(["sleep", "600"], limit=0.1) as sleeper:
        assert sleeper.wait(60) < 0
