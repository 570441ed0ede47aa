"""Small dVRK recordings in every storage format, with contents that a test can predict."""

import sqlite3
from contextlib import closing
from typing import NamedTuple

import numpy as np
import yaml
import zstandard
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags.rosbag1 import Writer as Ros1Writer
from rosbags.typesys import Stores, get_typestore

from toolseg_ros.recordings import ReadOptions, open_recording
from toolseg_ros.stream import DEFAULT_LAYOUT, PSM_JOINTS

CAMERA, LABELS, ARM = "/rig/left/image_raw", "/rig/left/ground_truth", "/PSM1/measured_js"
IMAGE, JOINT_STATE = "sensor_msgs/msg/Image", "sensor_msgs/msg/JointState"
MS = 1_000_000
START = 1_700_000_000_000_000_000
PERIOD = 40 * MS
ROS2, ROS1 = get_typestore(Stores.ROS2_HUMBLE), get_typestore(Stores.ROS1_NOETIC)


class Record(NamedTuple):
    """One message. `fields` is a dict, or bytes to store as they are."""

    arrival: int
    topic: str
    type: str
    stamp: int
    fields: dict | bytes


def picture(index, size=(32, 24)):
    return np.random.default_rng(index).integers(0, 256, (size[1], size[0], 3), np.uint8)


def mask(index, size=(32, 24)):
    return 255 * (picture(index, size)[..., 0] > 128).astype(np.uint8)


def stamp_of(index):
    return START + index * PERIOD


def yaw_at(stamp):
    """The arm turns at one radian a second."""
    return (stamp - START) / 1e9


def image_record(topic, pixels, stamp, arrival):
    fields = {
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "encoding": "rgb8" if pixels.ndim == 3 else "mono8",
        "is_bigendian": 0,
        "step": pixels[0].size,
        "data": pixels.reshape(-1),
    }
    return Record(arrival, topic, IMAGE, stamp, fields)


def camera_records(count, topic=CAMERA, size=(32, 24), first=0):
    """Each picture arrives 15 ms after its stamp, so a later joint sample is always there."""
    return [
        image_record(topic, picture(i, size), stamp_of(i), stamp_of(i) + 15 * MS)
        for i in range(first, first + count)
    ]


def label_records(indices, lateness=16 * MS, topic=LABELS, size=(32, 24)):
    return [
        image_record(topic, mask(i, size), stamp_of(i), stamp_of(i) + lateness) for i in indices
    ]


def joint_records(frames, topic=ARM):
    stamps = range(START - 203 * MS, stamp_of(frames) + 20 * MS, 10 * MS)
    rest = {"name": list(PSM_JOINTS[:6]), "velocity": np.zeros(0), "effort": np.zeros(0)}
    return [
        Record(
            stamp + MS, topic, JOINT_STATE, stamp, {"position": np.full(6, yaw_at(stamp)), **rest}
        )
        for stamp in stamps
    ]


def in_order(*streams):
    return sorted((record for stream in streams for record in stream), key=lambda r: r.arrival)


def dvrk_records(count=12, size=(32, 24)):
    """A camera, a mask for every third picture, and one arm."""
    labels = label_records(range(0, count, 3), size=size)
    return in_order(camera_records(count, size=size), labels, joint_records(count))


def serialise(record, store=ROS2):
    if isinstance(record.fields, bytes):
        return record.fields
    stamp = store.types["builtin_interfaces/msg/Time"](*divmod(record.stamp, 10**9))
    sequence = {"seq": 7} if store is ROS1 else {}
    header = store.types["std_msgs/msg/Header"](stamp=stamp, frame_id="rig", **sequence)
    message = store.types[record.type](header=header, **record.fields)
    return bytes(
        (store.serialize_ros1 if store is ROS1 else store.serialize_cdr)(message, record.type)
    )


def write_mcap(path, records, pack=bytes, **options):
    """Write a bare file. `options` go to the MCAP library's writer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        writer = McapWriter(file, **{"compression": CompressionType.NONE, **options})
        writer.start("ros2")
        channels = {}
        for record in records:
            if record.topic not in channels:
                schema = writer.register_schema(record.type, "unknown", b"")
                channels[record.topic] = writer.register_channel(record.topic, "cdr", schema)
            data = pack(serialise(record))
            writer.add_message(channels[record.topic], record.arrival, data, record.arrival)
        writer.finish()
    return path


def write_db3(path, records, pack=bytes):
    """Write a bare file with Humble's tables, which hold no type definitions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        fill_db3(database, records, pack)
    return path


def fill_db3(database, records, pack=bytes):
    database.executescript(
        "PRAGMA synchronous = OFF;"
        "CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT,"
        " serialization_format TEXT, offered_qos_profiles TEXT);"
        "CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER,"
        " data BLOB);"
        "CREATE INDEX timestamp_idx ON messages (timestamp ASC);"
    )
    topics = list(dict.fromkeys((record.topic, record.type) for record in records))
    for number, topic in enumerate(topics):
        database.execute("INSERT INTO topics VALUES (?, ?, ?, 'cdr', '')", (number, *topic))
    for record in records:
        row = topics.index((record.topic, record.type)), record.arrival, pack(serialise(record))
        database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)
    database.commit()


def write_ros1(path, records, compression=None, chunk_size=2**20):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = Ros1Writer(path)
    writer.chunk_threshold = chunk_size
    if compression:
        writer.set_compression(Ros1Writer.CompressionFormat[compression])
    with writer:
        connections = {}
        for record in records:
            if record.topic not in connections:
                known = record.type in ROS1.types
                definition = {"typestore": ROS1} if known else {"msgdef": "Lost x", "md5sum": "0"}
                connections[record.topic] = writer.add_connection(
                    record.topic, record.type, **definition
                )
            writer.write(connections[record.topic], record.arrival, serialise(record, ROS1))
    return path


def write_folder(path, records, suffix=".mcap", parts=1, zstd=None):
    """Write a ROS 2 bag folder in `parts` files. `zstd` is None, "file" or "message"."""
    write = write_mcap if suffix == ".mcap" else write_db3
    names = []
    for number, share in enumerate(np.array_split(range(len(records)), parts)):
        file = path / f"{path.name}_{number}{suffix}"
        write(file, [records[i] for i in share], zstandard.compress if zstd == "message" else bytes)
        if zstd == "file":
            file.write_bytes(zstandard.compress(file.read_bytes()))
            file = file.rename(f"{file}.zstd")
        names.append(file.name)
    metadata = {"rosbag2_bagfile_information": {"version": 5, "relative_file_paths": names}}
    (path / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    return path


def read_frames(path, layout=DEFAULT_LAYOUT, **options):
    return list(open_recording(path, ReadOptions(**options)).frames(layout))


def assert_dvrk_frames(frames, indices, size=(32, 24)):
    """Check names, pixels and joints against what `dvrk_records` wrote."""
    assert [frame.name for frame in frames] == [str(stamp_of(index)) for index in indices]
    for index, frame in zip(indices, frames, strict=True):
        np.testing.assert_array_equal(frame.rgb, picture(index, size))
        np.testing.assert_allclose(frame.joints[:6], yaw_at(stamp_of(index)), atol=1e-5)
        assert np.isnan(frame.joints[6:]).all()


def labelled(frames, size=(32, 24)):
    """List the positions of the labelled frames, checking that each has its own mask."""
    indices = [index for index, frame in enumerate(frames) if frame.label is not None]
    for index in indices:
        np.testing.assert_array_equal(frames[index].label, mask(index, size))
    return indices


def save_image(path, pixels):
    """Save with Pillow, so that the product's OpenCV is checked against another library."""
    from PIL import Image

    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
