import numpy as np
import pytest
from support.ros import SCORER, child, isolated_ros, require_ros, ros_node, wait_until

from toolseg_ros.evaluation import score_frame
from toolseg_ros.node.replay.score import score_line, score_mask, with_ignored


def columns(count):
    mask = np.zeros((10, 10), np.uint8)
    mask[:, :count] = 255
    return mask


def test_the_line_keeps_empty_and_unmasked_frames_apart():
    pairs = [(2, 10), (4, 10), (9, 10), (1, 0), (0, 0)]
    scores = [score_frame(columns(mask), columns(label)) for mask, label in pairs]
    assert score_line(scores, 6) == (
        "median IoU 40.0 (IQR 35.0), false positives in 1 of 2 empty frames, "
        "5 of 6 labelled frames masked"
    )
    assert score_line([], 3) == "0 of 3 labelled frames masked"
    assert score_line([], 0) == "no score: no labels came"


def test_what_a_label_says_nothing_of_is_not_scored():
    assert score_mask(columns(8), with_ignored(columns(6), 255 - columns(6))).iou == 100


@pytest.mark.slow
def test_masks_are_paired_by_stamp_and_scored_when_the_labels_end():
    require_ros("message_filters", "cv_bridge")
    from builtin_interfaces.msg import Time
    from rclpy.duration import Duration
    from sensor_msgs.msg import Image
    from std_msgs.msg import Header

    from toolseg_ros.node.segmenter.publishers import image_message

    with isolated_ros(), ros_node() as node, child(SCORER) as scorer:
        masks, labels = (node.create_publisher(Image, topic, 10) for topic in ("mask", "label"))
        for publisher, frames in [(labels, {1: 10, 2: 1, 3: 5, 4: 8}), (masks, {1: 2, 3: 2, 4: 8})]:
            wait_until(publisher.get_subscription_count, "the scorer", scorer)
            for second, count in frames.items():
                publisher.publish(image_message(Header(stamp=Time(sec=second)), columns(count)))
            assert publisher.wait_for_all_acked(Duration(seconds=60))
        node.destroy_publisher(labels)
        assert scorer.wait() == 0
        assert "median IoU 40.0 (IQR 40.0), 3 of 4 labelled frames masked" in scorer.output
