import json

import numpy as np
import pytest
from support import bags
from support import calibration_rigs as rigs

from toolseg_ros.calibration import samples as reading
from toolseg_ros.calibration.guesses import read_registration
from toolseg_ros.calibration.intrinsics import choose_lens, lens_in_file
from toolseg_ros.calibration.samples import LAGS, read_samples
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference import Segmenter
from toolseg_ros.recordings import ReadOptions, open_recording
from toolseg_ros.robot import Camera, Lens
from toolseg_ros.simulation.dvrk import StockDvrk
from toolseg_ros.stream import CAMERA_INFO, DEFAULT_LAYOUT, Frame

K, D = [900.0, 0, 310, 0, 905, 250, 0, 0, 1], [-0.3, 0.1, 1e-05, 0.0, 0.0]
P = [850.0, 0, 300, 0, 0, 850, 245, 0, 0, 0, 1, 0]
RAW = Lens(Camera((640, 480), 900, 905, 310, 250), tuple(D))
RECTIFIED = Lens(Camera((640, 480), 850, 850, 300, 245))

OST = f"""image_width: 640
image_height: 480
camera_name: narrow_stereo/left
camera_matrix:
  rows: 3
  cols: 3
  data: {K}
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: {D}
projection_matrix:
  rows: 3
  cols: 4
  data: {P}
"""
ECHO = f"header:\n  frame_id: left\nheight: 480\nwidth: 640\nD: {D}\nK: {K}\nP: {P}\n---\n"


@pytest.mark.parametrize(
    "text",
    [
        OST,
        "\ufeff" + OST.replace("\n", "\r\n"),
        "%YAML:1.0\n---\n" + OST.replace("_matrix:", "_matrix: !!opencv-matrix"),
        ECHO * 2,
        ECHO.lower(),
    ],
    ids=["ros", "windows", "opencv", "ros1 echo", "ros2 echo"],
)
def test_camera_files_as_people_have_them(tmp_path, text):
    path = tmp_path / "left.yaml"
    path.write_bytes(text.encode())
    assert lens_in_file(path, rectified=False) == RAW
    assert lens_in_file(path, rectified=True) == RECTIFIED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is no camera calibration"),
        ("a: [", "is not YAML"),
        (OST.replace("camera_matrix", "matrix"), "has no camera_matrix"),
        (OST.replace(str(K), "[1, 2]"), "malformed"),
        (OST.replace(str(K), str([0] * 9)), "has not been calibrated"),
        (OST.replace(str(D), "[0.1, 0.2]"), "takes 4 or 5"),
        (OST.replace(str(K), str([1, 0, 0, 0, 1, 0, 0, 0, 1])), "has not been calibrated"),
        (OST.replace("[900.0,", "[467.1411,"), "gscam's placeholder"),
        (OST.replace(str(K), str(np.reshape(K, (3, 3)).T.ravel().tolist())), "transposed"),
        (OST.replace("[900.0, 0, 310, 0, 905", "[1.4, 0, 0.5, 0, 1.9"), "give it in pixels"),
        (OST.replace("plumb_bob", "double_sphere"), "distortion_model.*'equidistant'"),
        (ECHO.replace(str(D), str(D[:4])), "fit two models"),
        ("[" * 99, "nested too deeply"),
    ],
)
def test_bad_camera_files(tmp_path, text, message):
    (tmp_path / "left.yaml").write_text(text)
    with pytest.raises(ToolsegError, match=message):
        lens_in_file(tmp_path / "left.yaml", rectified=False)


@pytest.mark.parametrize(
    "line",
    [
        "distortion_model: Equidistant",
        "distortion_model: ' FISHEYE'",
        "distortion_model: Kannala-Brandt",
        "fisheye_model: 1",
    ],
)
@pytest.mark.parametrize("values", [[0.1, 0.0, 0.0, 0.0], [0.1, 0.0, 0.0, 0.0, 0.0], [0.0] * 4, []])
def test_a_fisheye_is_one_however_it_is_named(tmp_path, line, values):
    path = tmp_path / "left.yaml"
    path.write_text(OST.replace("distortion_model: plumb_bob", line).replace(str(D), str(values)))
    lens, angle = lens_in_file(path, rectified=False), 0.3
    (x, _), bend = lens.project(np.array([[np.tan(angle), 0, 1]]))[0], 1 + sum(values) * angle**2
    assert x == pytest.approx(310 + 900 * angle * bend)


@pytest.mark.parametrize("topic", ["image_raw", "camera/image_raw/compressed"])
@pytest.mark.parametrize("rectified", [False, True])
def test_a_stock_dvrks_placeholder_is_refused(tmp_path, topic, rectified):
    frame = Frame("0", np.full((48, 64, 3), 99, np.uint8), np.zeros(18, np.float32), True)
    path = StockDvrk(DEFAULT_LAYOUT).record(tmp_path / "bag", [frame])
    recording = open_recording(path, ReadOptions(f"/dvrk/left/{topic}"))
    with pytest.raises(ToolsegError, match="/dvrk/left/camera_info holds gscam's placeholder"):
        choose_lens(recording, None, None, rectified)
    with pytest.raises(ToolsegError, match="--intrinsics holds gscam's placeholder"):
        choose_lens(recording, None, "467.14, 465.43, 158.57, 131.37", rectified)


def camera_info(topic, store, k):
    names = "DKRP" if store is bags.ROS1 else "dkrp"
    matrices = dict(
        zip(names, (np.array(m, float) for m in (D, k, np.eye(3).flat, P)), strict=True)
    )
    roi = store.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    rest = {"distortion_model": "plumb_bob", "binning_x": 0, "binning_y": 0, "roi": roi}
    fields = {"height": 480, "width": 640, **matrices, **rest}
    return bags.Record(bags.START, topic, CAMERA_INFO, bags.START, fields)


@pytest.mark.parametrize(
    ("name", "topic", "expected"),
    [
        ("a.mcap", "image_raw", RAW),
        ("a.mcap", "image_rect_color", RECTIFIED),
        ("a.bag", "image_raw", RAW),
    ],
)
def test_a_bag_gives_the_lens_of_its_own_eye_and_topic(tmp_path, name, topic, expected):
    store, write = (bags.ROS1, bags.write_ros1) if name == "a.bag" else (bags.ROS2, bags.write_mcap)
    infos = [
        camera_info(f"/rig/{eye}/camera_info", store, k)
        for eye, k in (("right", [0] * 9), ("left", K))
    ]
    path = write(
        tmp_path / name, bags.in_order(infos, bags.camera_records(2, f"/rig/left/{topic}"))
    )
    assert choose_lens(open_recording(path), None, None, None)((640, 480)) == expected


@pytest.mark.parametrize(
    "text",
    [
        '{\n"base-frame": {"reference-frame": "camera", "transform": ROWS}\n}',
        '"base-frame": {"reference-frame": "camera", "transform": ROWS}',
        '{"name": "PSM1", "measured_cp": ROWS}',
        '/* system */ {"arms": [{"base_frame": {"transform":\n ROWS}}]} // done',
    ],
)
def test_each_form_of_dvrk_registration(tmp_path, text):
    path = tmp_path / "registration.json"
    path.write_text(text.replace("ROWS", json.dumps(rigs.BASES["PSM1"].tolist(), indent=1)))
    assert np.array_equal(read_registration(path), [rigs.BASES["PSM1"]])
    path.write_text(text.replace("ROWS", json.dumps((2 * np.eye(4)).tolist())))
    with pytest.raises(ToolsegError, match="not a 4x4 rigid transform"):
        read_registration(path)


def any_lens(size):
    return Lens(Camera.centred(size, 30))


def test_histories_follow_a_bags_stamps_across_dropped_frames(tmp_path):
    frames = [record for n, record in enumerate(bags.camera_records(30)) if n not in (24, 25, 27)]
    records = bags.in_order(frames, bags.label_records([29]), bags.joint_records(30))
    recording = open_recording(bags.write_mcap(tmp_path / "a.mcap", records))
    (sample,) = read_samples(recording, None, None, True, any_lens).fitted
    expected = [bags.yaw_at(bags.stamp_of(29) - round(lag * 1e9)) for lag in LAGS]
    assert sample.history[:, 0] == pytest.approx(expected, abs=0.2 * abs(expected[1] - expected[0]))


@pytest.mark.slow
def test_a_long_recording_costs_a_bounded_number_of_model_steps(tmp_path, tiny_model, monkeypatch):
    monkeypatch.setattr(reading, "MOST_READ", 40)
    monkeypatch.setattr(reading, "_MOST_KEPT", 10)
    records = bags.in_order(bags.camera_records(100), bags.joint_records(100))
    recording = open_recording(bags.write_mcap(tmp_path / "a.mcap", records))
    segmenter = Segmenter.load(tiny_model, "cpu")
    samples = read_samples(recording, segmenter, None, False, any_lens)
    assert (len(samples.fitted), len(samples.held_out)) == (7, 3)
    last = list(recording.frames(segmenter.layout))[36]
    segmenter.reset()
    assert np.array_equal(samples.fitted[-1].mask, segmenter.step(last.rgb, last.joints))
