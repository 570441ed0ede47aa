from toolseg_ros.node.segmenter.cameras import Cameras

LEFT, RIGHT = "/rig/left/image_raw", "/rig/right/image_raw"


def cameras(remapped=False):
    def resolve(_, only_expand=False):
        return "/before_remapping" if remapped and only_expand else "/image"

    return Cameras(resolve, two=False)


def after(*graphs, remapped=False):
    """Show each graph for two looks, a second apart, and return the topic that is followed."""
    choice = cameras(remapped)
    for second, names in enumerate(graph for graph in graphs for _ in range(2)):
        choice.update(dict.fromkeys(names, "sensor_msgs/msg/Image"), second)
    return choice.topics["image"]


def test_a_remapped_topic_is_never_replaced():
    assert after([LEFT], remapped=True) == "/image"


def test_a_half_discovered_graph_is_not_chosen_from():
    choice = cameras()
    choice.update({"/a/image_raw": "sensor_msgs/msg/Image"}, 10.0)
    assert choice.topics["image"] == "/image"


def test_the_left_eye_takes_over_from_a_right_eye_that_started_first():
    assert after([RIGHT]) == RIGHT
    assert after([RIGHT], [LEFT, RIGHT]) == LEFT


def test_the_right_eye_never_stands_in_for_the_left():
    assert after([LEFT, RIGHT], [RIGHT]) == LEFT
    assert after([LEFT, RIGHT], [], [RIGHT]) == LEFT


def test_a_second_camera_does_not_unseat_the_first():
    assert after(["/b/image_raw"], ["/a/image_raw", "/b/image_raw"]) == "/b/image_raw"


def test_a_camera_may_come_back_under_another_name():
    assert after([LEFT], [], [f"{LEFT}/compressed"]) == f"{LEFT}/compressed"
