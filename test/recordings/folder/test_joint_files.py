import numpy as np
import pytest
from scipy.io import savemat
from support.bags import picture, read_frames, save_image

from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings.opening import open_recording
from toolseg_ros.stream import JointLayout

LAYOUT = JointLayout(("PSM1/yaw", "PSM1/jaw"))
CLEAN = "frame,PSM1/yaw,PSM1/jaw\n000,-0.5,1.25\n001,0.125,\n002,0.001,0\n"
EXPECTED = np.array([[-0.5, 1.25], [0.125, np.nan], [0.001, 0]], np.float32)
SAVED = {
    "clean": CLEAN,
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "zeros stripped": CLEAN.replace("\n00", "\n"),
    "file names": CLEAN.replace("000,", "000.png,").replace("001,0.1", "1.0,0.1"),
    "title, empty rows and columns": "sep=,\nRun 3,,\n\n" + CLEAN.replace("\n", ",,\n,,,,\n"),
    "typed": ' Frame, "psm1/Outer_Yaw (rad)",PSM1/jaw\n0,\u22120.5,"1,25"\n1,.125,#N/A\n2,1E-03,0',
    "other order": "PSM1/jaw,note,frame,PSM1/yaw\n0,end,2,0.001\n1.25,,0,-0.5\nNaN,,1,0.125\n",
}


@pytest.fixture
def folder(tmp_path):
    for index in range(3):
        save_image(tmp_path / "images" / f"{index:03}.png", picture(index))
    return tmp_path


def joints(folder, layout=LAYOUT):
    return np.array([frame.joints for frame in read_frames(folder, layout)])


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_csv_as_spreadsheets_save_it(folder, caplog, text):
    (folder / "joints.csv").write_bytes(text.encode())
    np.testing.assert_array_equal(joints(folder), EXPECTED)
    assert not caplog.messages


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("0.125", "0.1.25"), "line 3: '0.1.25' is not a number"),
        (CLEAN.replace(".", ","), "line 2 has more cells than the header"),
        (CLEAN + "1,0.7,0.7\n", "line 5 gives frame '1' a second set of values"),
        (CLEAN.replace("yaw", "yaw (deg)"), "in radians or metres"),
        (CLEAN.replace("jaw", "yaw"), "two columns for PSM1/yaw"),
        (CLEAN.replace("1.25", "71.6"), "degrees"),
        (CLEAN.replace("\n0", "\nshot0"), "names none of the frames"),
        (CLEAN.partition("\n")[2], "no header"),
    ],
)
def test_an_ambiguous_csv_says_why(folder, text, cause):
    (folder / "joints.csv").write_text(text)
    with pytest.raises(ToolsegError, match=cause):
        joints(folder)


def test_decimal_names_whose_zeros_a_spreadsheet_dropped(tmp_path):
    for name in ("5.00", "5.05", "5.10"):
        save_image(tmp_path / f"{name}.png", picture(0))
    (tmp_path / "joints.csv").write_text("frame;PSM1/yaw\n5;1\n5,05;2\n5,1;3\n")
    assert joints(tmp_path)[:, 0].tolist() == [1, 2, 3]


def test_a_frame_with_no_row_has_absent_joints(folder, caplog):
    (folder / "joints.csv").write_text(CLEAN.replace("002,", "009,"))
    assert np.isnan(joints(folder)[2]).all()
    assert "no values for 1 of 3 frames" in caplog.text


def test_real_joints_csv(real_data):
    table = open_recording(real_data / "geometry").joint_table
    expected = np.loadtxt(real_data / "geometry" / "joints.csv", delimiter=",", skiprows=1)
    assert table.layout == JointLayout.of_arms("PSM1")
    for number, *values in expected:
        np.testing.assert_allclose(table.joints(str(int(number)), table.layout), values, atol=1e-6)


@pytest.fixture
def ucl(folder):
    rng = np.random.default_rng(0)
    rows = {"joint_values1": 6, "jaw_values1": 1, "joint_values3": 6, "jaw_values3": 1}
    arrays = {key: rng.random((count, 15), np.float32) / 2 for key, count in rows.items()}
    savemat(folder / "kinematic.mat", {**arrays, "time": np.arange(15)})
    save_image(folder / "green_screen" / "000.png", picture(0))
    return np.vstack(list(arrays.values()))[:, [4, 9, 14]].T


def test_ucl_layout_comes_from_the_file(folder, ucl):
    layout = open_recording(folder).layout
    assert layout == JointLayout.of_arms("PSM1", "PSM3")
    np.testing.assert_array_equal(joints(folder, layout), ucl)


def test_a_spare_psm_stands_in_only_for_a_missing_one(folder, ucl):
    default = joints(folder, JointLayout.of_arms("PSM1", "PSM2", "ECM"))
    np.testing.assert_array_equal(default[:, :14], ucl)
    assert np.isnan(default[:, 14:]).all()
    assert np.isnan(joints(folder, JointLayout.of_arms("PSM1", "PSM2", "PSM3"))[:, 7:14]).all()


def test_deleting_an_image_shifts_no_joints(folder, ucl):
    (folder / "images" / "000.png").unlink()
    np.testing.assert_array_equal(joints(folder, JointLayout.of_arms("PSM1", "PSM3")), ucl[1:])


def test_a_seventh_row_is_the_jaw_unless_that_has_its_own_array(folder):
    values = np.tile([[1], [1], [0.1], [1], [1], [1], [1]], 15)
    arrays = {"joint_values1": values, "joint_values2": values}
    savemat(folder / "kinematic.mat", {**arrays, "jaw_values2": np.zeros((15, 1))})
    assert joints(folder, JointLayout(("PSM1/jaw", "PSM2/jaw")))[0].tolist() == [1, 0]
    assert open_recording(folder).layout.channels[-2:] == ("PSM2/joint_7", "PSM2/jaw")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"joint_values1": np.ones((6, 3))}, "is 6 x 3, but 3 frames need channels x 15"),
        ({"angles": np.ones((6, 15))}, "no array with 'value' in its name; it holds angles"),
        ({"joint_values1": np.full((6, 15), 45)}, "kinematic.mat: PSM1/yaw .* degrees"),
        ({"joint_values1": np.tile([[0], [0], [120]], 15)}, "PSM1/insertion .* millimetres"),
        (None, "not a readable MATLAB file"),
    ],
)
def test_an_unexpected_mat_file_says_why(folder, arrays, cause):
    (folder / "kinematic.mat").write_text("damaged")
    if arrays:
        savemat(folder / "kinematic.mat", arrays)
    with pytest.raises(ToolsegError, match=cause):
        joints(folder)
