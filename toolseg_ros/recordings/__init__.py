"""Bags, videos, image folders and dvrk_data sessions behind one interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from toolseg_ros.recordings.folder.recording import has_only_masks, masks_alone
from toolseg_ros.recordings.inspect.survey import StreamStats, Survey
from toolseg_ros.recordings.opening import check_own_labels, open_recording, open_recordings
from toolseg_ros.recordings.reading import Wanted
from toolseg_ros.recordings.recording import ReadOptions, Recording, parse_frames

if TYPE_CHECKING:
    from toolseg_ros.recordings.bag.messages import deserialise
    from toolseg_ros.recordings.bag.reader import BagReader
    from toolseg_ros.recordings.bag.recording import BagRecording
    from toolseg_ros.recordings.frame_index import FrameIndex
    from toolseg_ros.recordings.inspect.summary import inspect_recording, layout_lines, stream_table
    from toolseg_ros.recordings.video.writer import VideoWriter

__all__ = [
    "BagReader",
    "BagRecording",
    "FrameIndex",
    "ReadOptions",
    "Recording",
    "StreamStats",
    "Survey",
    "VideoWriter",
    "Wanted",
    "check_own_labels",
    "deserialise",
    "has_only_masks",
    "inspect_recording",
    "layout_lines",
    "masks_alone",
    "open_recording",
    "open_recordings",
    "parse_frames",
    "stream_table",
]

_ON_FIRST_USE = {
    "BagReader": "bag.reader",
    "BagRecording": "bag.recording",
    "FrameIndex": "frame_index",
    "VideoWriter": "video.writer",
    "deserialise": "bag.messages",
    "inspect_recording": "inspect.summary",
    "layout_lines": "inspect.summary",
    "stream_table": "inspect.summary",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Load the libraries of one kind of recording only for those who read that kind."""
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)
