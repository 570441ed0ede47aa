"""Bags, videos and image folders behind one interface."""

from toolseg_ros.recordings.bag import BagRecording
from toolseg_ros.recordings.delay import DelayEstimate, DelayEstimator
from toolseg_ros.recordings.folder import FolderRecording
from toolseg_ros.recordings.inspection import inspect_recording
from toolseg_ros.recordings.mask_only import has_only_masks, mask_frames
from toolseg_ros.recordings.opening import open_recording, open_recordings
from toolseg_ros.recordings.recording import ReadOptions, Recording, Wanted
from toolseg_ros.recordings.report import layout_lines, stream_table
from toolseg_ros.recordings.stamp_names import StampNames
from toolseg_ros.recordings.storage.bag_file import BagMessage
from toolseg_ros.recordings.storage.messages import deserialise
from toolseg_ros.recordings.storage.reader import BagReader
from toolseg_ros.recordings.stream_stats import StreamStats
from toolseg_ros.recordings.survey import Survey
from toolseg_ros.recordings.video import VideoRecording
from toolseg_ros.recordings.video_writer import VideoWriter

__all__ = [
    "BagMessage",
    "BagReader",
    "BagRecording",
    "DelayEstimate",
    "DelayEstimator",
    "FolderRecording",
    "ReadOptions",
    "Recording",
    "StampNames",
    "StreamStats",
    "Survey",
    "VideoRecording",
    "VideoWriter",
    "Wanted",
    "deserialise",
    "has_only_masks",
    "inspect_recording",
    "layout_lines",
    "mask_frames",
    "open_recording",
    "open_recordings",
    "stream_table",
]
