import os
import sqlite3
from contextlib import closing
from functools import partial

import pytest
from mcap.writer import CompressionType, IndexType
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from support import bags
from support.bags import assert_dvrk_frames, dvrk_records, labelled, read_frames

from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings import BagReader, open_recording

CUSTOM = bags.Record(
    bags.START, "/PSM1/operating_state", "crtk_msgs/msg/OperatingState", 0, b"\0\1?"
)
NO_SUMMARY = {
    "index_types": IndexType.NONE,
    "use_statistics": False,
    "repeat_channels": False,
    "repeat_schemas": False,
    "use_summary_offsets": False,
}
ALIASES = "a0: &a0 {x: 0}\n" + "".join(
    f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 40)
)
FORMATS = {
    "mcap": ("run", bags.write_folder),
    "humble sqlite3": ("run", partial(bags.write_folder, suffix=".db3")),
    "split mcap": ("run", partial(bags.write_folder, parts=12)),
    "split sqlite3": ("run", partial(bags.write_folder, suffix=".db3", parts=3)),
    "mcap, zstd by file": ("run", partial(bags.write_folder, parts=2, zstd="file")),
    "sqlite3, zstd by file": ("run", partial(bags.write_folder, suffix=".db3", zstd="file")),
    "mcap, zstd by message": ("run", partial(bags.write_folder, zstd="message")),
    "sqlite3, zstd by message": ("run", partial(bags.write_folder, suffix=".db3", zstd="message")),
    "bare mcap": ("run.mcap", bags.write_mcap),
    "bare db3": ("run.db3", bags.write_db3),
    "zstd chunks": ("run.mcap", partial(bags.write_mcap, compression=CompressionType.ZSTD)),
    "mcap with no index": ("run.mcap", partial(bags.write_mcap, **NO_SUMMARY)),
    "mcap with no chunks": ("run.mcap", partial(bags.write_mcap, use_chunking=False)),
    "ros 1": ("run.bag", bags.write_ros1),
    "ros 1, lz4": ("run.bag", partial(bags.write_ros1, compression="LZ4")),
}
each_format = pytest.mark.parametrize(("name", "write"), FORMATS.values(), ids=FORMATS)


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


@each_format
def test_every_format_gives_the_same_frames_and_is_left_untouched(tmp_path, caplog, name, write):
    folder = tmp_path / "séance 1 ?mode=rw #2 %41"
    path = write(folder / name, bags.in_order(dvrk_records(), [CUSTOM]))
    before = snapshot(folder)
    for entry in before:
        entry.chmod(0o555)

    recording, frames = open_recording(path), read_frames(path)

    assert_dvrk_frames(frames, range(12))
    assert labelled(frames) == [0, 3, 6, 9]
    assert [frame.starts_window for frame in frames] == [True] + [False] * 11
    assert (recording.frame_count, recording.label_count) == (12, 4)
    assert recording.rate == pytest.approx(25)
    assert recording.layout.arms == ("PSM1",)
    assert sorted(recording.files()) == sorted(entry for entry in before if entry.is_file())
    assert snapshot(folder) == before  # Permissions alone would not stop root.
    assert not caplog.messages


@pytest.mark.parametrize("plugin", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
@pytest.mark.parametrize("mode", [CompressionMode.FILE, CompressionMode.MESSAGE])
def test_bags_from_another_writer(tmp_path, plugin, mode):
    writer = Writer(tmp_path / "run", version=9, storage_plugin=plugin)
    writer.set_compression(mode, CompressionFormat.ZSTD)
    records = dvrk_records()
    with writer:
        topics = {record.topic: record.type for record in records}
        links = {
            t: writer.add_connection(t, kind, typestore=bags.ROS2) for t, kind in topics.items()
        }
        for record in records:
            writer.write(links[record.topic], record.arrival, bags.serialise(record))
    assert_dvrk_frames(read_frames(tmp_path / "run"), range(12))


@pytest.mark.parametrize("kind", ["mcap", "humble sqlite3", "ros 1"])
def test_messages_come_in_order_of_arrival_not_of_writing(tmp_path, kind):
    name, write = FORMATS[kind]
    path = write(tmp_path / name, bags.camera_records(5) + bags.joint_records(5))
    assert_dvrk_frames(read_frames(path), range(5))


@pytest.mark.parametrize("kind", ["split mcap", "mcap, zstd by file", "sqlite3, zstd by message"])
@pytest.mark.parametrize(
    "metadata", [None, "", "rosbag2_bagfile_information: [cut", "[" * 10_000, ALIASES], ids=range(5)
)
def test_metadata_is_not_needed(tmp_path, kind, metadata):
    path = FORMATS[kind][1](tmp_path / "run", dvrk_records())
    (path / "metadata.yaml").unlink()
    if metadata is not None:
        (path / "metadata.yaml").write_text(metadata)
    assert_dvrk_frames(read_frames(path), range(12))


def test_a_path_to_the_metadata_names_the_bag(tmp_path):
    path = bags.write_folder(tmp_path / "run", dvrk_records())
    assert open_recording(path / "metadata.yaml").name == "run"


def test_a_plain_copy_beside_a_compressed_file_is_not_read_twice(tmp_path):
    path = bags.write_folder(tmp_path / "run", dvrk_records(), zstd="file")
    bags.write_mcap(path / "run_0.mcap", dvrk_records(3))
    assert_dvrk_frames(read_frames(path), range(12))


def test_separate_bags_in_a_folder_are_not_one_split_bag(tmp_path):
    for name in ("trial_1.mcap", "trial_2.mcap"):
        bags.write_mcap(tmp_path / name, dvrk_records(2))
    with pytest.raises(ToolsegError, match=r"holds 2 recordings .*/\*$"):
        open_recording(tmp_path)


CUT = {
    "mcap": ("run.mcap", bags.write_mcap),
    "mcap in small chunks": (
        "run.mcap",
        partial(bags.write_mcap, chunk_size=8000, compression=CompressionType.ZSTD),
    ),
    "mcap with no chunks": FORMATS["mcap with no chunks"],
    "sqlite3": FORMATS["bare db3"],
    "ros 1": FORMATS["ros 1"],
    "ros 1, bz2": ("run.bag", partial(bags.write_ros1, compression="BZ2", chunk_size=8000)),
    "ros 1, lz4": ("run.bag.active", partial(bags.write_ros1, compression="LZ4", chunk_size=8000)),
}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "write"), CUT.values(), ids=CUT)
def test_a_cut_off_tail_costs_only_the_tail(tmp_path, caplog, name, write):
    size = (64, 48)  # Larger than an SQLite page.
    path = write(tmp_path / name, dvrk_records(20, size))
    whole = path.stat().st_size
    for share in (0.9, 0.83, 0.77, 0.7, 0.62, 0.55, 0.41):
        os.truncate(path, int(share * whole))
        caplog.clear()
        frames = read_frames(path)
        assert 20 * share - 3 <= len(frames) <= 20
        assert_dvrk_frames(frames, range(len(frames)), size)
        labelled(frames, size)
        bag = BagReader(path)
        used = len(list(bag.messages(bag.types)))
        assert f"is cut off: using its first {used} messages" in caplog.messages[0]
        assert open_recording(path).frame_count == len(frames)
        assert "lost" in caplog.messages[0]


def test_a_ros1_recorder_killed_in_mid_chunk(tmp_path, caplog):
    path = bags.write_ros1(tmp_path / "run.bag", dvrk_records())
    data = bytearray(path.read_bytes())
    # rosbag fills in the index's position and a chunk's length only when it closes them.
    position = data.index(b"index_pos=") + 10
    data[position : position + 8] = bytes(8)
    chunk = 13 + 4096
    length = chunk + 4 + int.from_bytes(data[chunk : chunk + 4], "little")
    data[length : length + 4] = bytes(4)
    path.write_bytes(data[: data.index(bags.picture(9).tobytes()) + 100])
    assert_dvrk_frames(read_frames(path), range(9))
    assert "is cut off" in caplog.text


def test_a_cut_off_compressed_file(tmp_path, caplog):
    path = bags.write_folder(tmp_path / "run", dvrk_records(40, (64, 48)), zstd="file")
    os.truncate(path / "run_0.mcap.zstd", (path / "run_0.mcap.zstd").stat().st_size * 3 // 4)
    frames = read_frames(path)
    assert 10 < len(frames) < 40
    assert_dvrk_frames(frames, range(len(frames)), (64, 48))
    assert "run_0.mcap.zstd is cut off" in caplog.text


def test_messages_still_in_sqlites_write_ahead_log_are_read(tmp_path):
    with closing(sqlite3.connect(tmp_path / "run_0.db3")) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        bags.fill_db3(recorder, dvrk_records())
        before = snapshot(tmp_path)
        assert_dvrk_frames(read_frames(tmp_path), range(12))
        assert snapshot(tmp_path) == before
        assert tmp_path / "run_0.db3-wal" in open_recording(tmp_path).files()


@pytest.mark.parametrize("suffix", [".mcap", ".db3"])
@pytest.mark.parametrize("fate", [os.remove, partial(os.truncate, length=0)])
def test_a_lost_last_part_is_reported(tmp_path, caplog, suffix, fate):
    path = bags.write_folder(tmp_path / "run", dvrk_records(), suffix, parts=2)
    fate(path / f"run_1{suffix}")
    assert_dvrk_frames(read_frames(path), range(4))
    assert f"run_1{suffix}" in caplog.messages[0]
    assert "lost" in caplog.messages[0]


def test_damage_in_the_middle_is_reported(tmp_path, caplog):
    path = tmp_path / "run.mcap"
    records = bags.in_order(bags.camera_records(12), bags.joint_records(12))
    bags.write_mcap(path, records, chunk_size=4000, compression=CompressionType.ZSTD)
    data = bytearray(path.read_bytes())
    chunk = data.index(b"\x28\xb5\x2f\xfd", len(data) // 2)
    data[chunk : chunk + 4] = bytes(4)
    path.write_bytes(data)
    frames = read_frames(path)
    assert_dvrk_frames(frames, range(len(frames)))
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("name", ["run.mcap", "run.db3", "run.bag", "run.db3.zstd"])
@pytest.mark.parametrize("contents", [b"", b"\xff not a bag at all " * 500])
def test_a_file_that_is_no_bag_gives_one_line(tmp_path, caplog, name, contents):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(ToolsegError, match=rf"^[^\n]*{name} is not a readable bag[^\n]*$"):
        open_recording(tmp_path / name)
    assert not caplog.messages


def test_a_real_ros1_bag_gives_joints_that_convert_to_cdr(real_data):
    recording = open_recording(real_data / "unlabelled" / "psm2_joints_ros1.bag")
    messages = list(recording.messages())
    assert {message.topic for message in messages} == {"/PSM2/measured_js"}
    assert bags.ROS2.deserialize_cdr(messages[0].data, bags.JOINT_STATE).name[0] == "outer_yaw"
    with pytest.raises(ToolsegError, match="no camera topic"):
        read_frames(recording.path)
