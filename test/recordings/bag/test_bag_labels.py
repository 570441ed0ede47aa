import numpy as np
import pytest
from support import bags
from support.bags import MS, camera_records, label_records, labelled, read_frames, stamp_of

from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings.opening import open_recording


def write(path, *streams):
    return bags.write_folder(path, bags.in_order(*streams))


def save_masks(folder, indices):
    for index in indices:
        bags.save_image(folder / f"{stamp_of(index)}.png", bags.mask(index))


@pytest.mark.parametrize("lateness", [-60_000 * MS, 0, 130 * MS, 60_000 * MS])
@pytest.mark.parametrize("indices", [[1, 4, 5], list(range(8))])
def test_masks_are_paired_by_stamp_whenever_they_arrive(tmp_path, caplog, lateness, indices):
    path = write(tmp_path / "run", camera_records(8), label_records(indices, lateness))
    assert labelled(read_frames(path)) == indices
    assert not caplog.messages


def test_masks_in_any_order(tmp_path):
    masks = [record._replace(arrival=n + 1) for n, record in enumerate(label_records([3, 0, 2]))]
    assert labelled(read_frames(write(tmp_path / "run", camera_records(4), masks))) == [0, 2, 3]


@pytest.mark.parametrize(("indices", "expected"), [([0, 1, 2], [0, 1, 2]), ([1, 2], [])])
def test_unstamped_masks_are_paired_only_if_none_is_missing(tmp_path, indices, expected):
    records = [record._replace(stamp=0) for record in camera_records(3) + label_records(indices)]
    assert labelled(read_frames(write(tmp_path / "run", records))) == expected


def test_masks_that_match_no_frame_are_reported(tmp_path, caplog):
    path = write(tmp_path / "run", camera_records(3), label_records([1, 7, 8]))
    assert labelled(read_frames(path)) == [1]
    save_masks(tmp_path / "run_masks", [2, 9])
    assert labelled(read_frames(path)) == [2]
    assert "2 of 3 masks on /rig/left/ground_truth match no frame" in caplog.messages[0]
    assert f"match no frame ({stamp_of(9)}.png)" in caplog.messages[1]


def test_each_eye_gets_only_its_own_masks(tmp_path):
    right = "/rig/right/image_raw"
    streams = [camera_records(3), camera_records(3, right), label_records([0])]
    assert labelled(read_frames(write(tmp_path / "a", *streams), image_topic=right)) == []
    path = write(tmp_path / "b", *streams, label_records([2], topic="/rig/right/ground_truth"))
    assert labelled(read_frames(path)) == [0]
    assert labelled(read_frames(path, image_topic=right)) == [2]


@pytest.mark.parametrize("topic", ["/toolseg/mask", "/seg_left/mask", "/seg/right/mask"])
def test_predictions_are_labels_only_on_request(tmp_path, caplog, topic):
    caplog.set_level("INFO", "toolseg_ros")
    path = write(tmp_path / "run", camera_records(2), label_records([1], topic=topic))
    assert labelled(read_frames(path)) == []
    assert f"not using {topic}" in caplog.text
    assert labelled(read_frames(path, labels=topic)) == [1]


@pytest.mark.parametrize(
    "place", ["run/ground_truth", "run_ground_truth", "run_masks", "run-labels", "ground_truth"]
)
def test_a_folder_of_masks_is_found_by_name(tmp_path, place):
    path = write(tmp_path / "run", camera_records(4))
    save_masks(tmp_path / place, [1, 3])
    assert labelled(read_frames(path)) == [1, 3]
    assert tmp_path / place / f"{stamp_of(1)}.png" in open_recording(path).files()


def test_a_folder_named_after_a_bare_file_or_by_the_user(tmp_path):
    path = bags.write_ros1(tmp_path / "run.bag", camera_records(3))
    save_masks(tmp_path / "run_masks", [1])
    save_masks(tmp_path / "elsewhere", [2])
    assert labelled(read_frames(path)) == [1]
    assert labelled(read_frames(path, labels=str(tmp_path / "elsewhere"))) == [2]
    with pytest.raises(ToolsegError, match="neither a folder nor one of /rig/left/image_raw"):
        read_frames(path, labels="nowhere")


def test_bags_share_a_folder_of_masks_by_stamp(tmp_path, caplog):
    first = write(tmp_path / "first", camera_records(3))
    second = write(tmp_path / "second", camera_records(3, first=3))
    save_masks(tmp_path / "ground_truth", [1, 4, 5])
    assert labelled(read_frames(first)) == [1]
    assert [open_recording(path).label_count for path in (first, second)] == [1, 2]
    assert not caplog.messages


def test_another_bags_masks_are_never_taken(tmp_path, caplog):
    path = write(tmp_path / "run", camera_records(3))
    write(tmp_path / "run_2", camera_records(3))
    save_masks(tmp_path / "run_2_masks", [0])
    save_masks(tmp_path / "ground_truth", [1])
    assert labelled(read_frames(path)) == []
    assert "fit both run and run_2" in caplog.text


def test_a_class_is_chosen_on_a_mask_topic(tmp_path):
    ids = np.full((24, 32), 5, np.uint8)
    ids[:8, :12] = 6
    label = bags.image_record(bags.LABELS, ids, stamp_of(0), stamp_of(0))
    path = write(tmp_path / "run", camera_records(1), [label])
    with pytest.raises(ToolsegError, match="--class"):
        read_frames(path)
    np.testing.assert_array_equal(read_frames(path, classes=("6",))[0].label > 0, ids == 6)


@pytest.mark.parametrize("lateness", [-500 * MS, 500 * MS])
def test_ids_below_a_mask_topic_go_with_the_mask_of_their_stamp(tmp_path, caplog, lateness):
    topic, ids = f"{bags.LABELS}/instruments", {n: bags.mask(n) & n for n in (1, 2, 3)}
    layer = [bags.image_record(topic, ids[n], stamp_of(n), stamp_of(n) + lateness) for n in ids]
    path = write(tmp_path / "run", camera_records(4), label_records([0, 1, 3]), layer)
    frames = read_frames(path)
    assert labelled(frames) == [0, 1, 3] and not caplog.messages
    np.testing.assert_equal([frame.instruments for frame in frames], [None, ids[1], None, ids[3]])
