"""What a recording holds, in words and tables. Names are users' own, and are never markup."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.table import Table
from rich.text import Text

from toolseg_ros.arrays import Size
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import LabelError
from toolseg_ros.progress import track
from toolseg_ros.recordings.inspect.survey import StreamStats, Survey
from toolseg_ros.recordings.opening import open_recording
from toolseg_ros.recordings.recording import ReadOptions, Recording
from toolseg_ros.stream import JointLayout


def inspect_recording(
    path: Path, options: ReadOptions
) -> tuple[dict[str, list[str]], dict[str, StreamStats]]:
    """Read all of a recording. Return lines of text under each heading, and its streams."""
    survey = Survey()
    try:
        return _findings(open_recording(path, options), survey), survey.streams
    except LabelError as fault:  # What stops other commands is a finding here.
        findings, streams = inspect_recording(path, replace(options, read_labels=False))
        return findings | {"Labels": [f"cannot be used: {fault}"]}, streams


def _findings(recording: Recording, survey: Survey) -> dict[str, list[str]]:
    try:
        expected, has_camera, no_frames = recording.frame_count, True, "none"
    except ToolsegError as fault:
        if recording.options.image_topic is not None:
            raise
        expected, has_camera = 0, False
        no_frames = f"none: {str(fault).removeprefix(f'{recording.path}: ')}"
    sizes: Counter[Size] = Counter()
    windows = labelled = with_instrument = with_joints = 0
    for frame in track(recording.surveyed_frames(survey), "Reading", expected or None):
        sizes[frame.rgb.shape[1], frame.rgb.shape[0]] += 1
        windows += frame.starts_window
        labelled += frame.label is not None
        with_instrument += frame.label is not None and bool(frame.label.any())
        with_joints += bool(np.isfinite(frame.joints).any())

    frames = sizes.total()
    # What the messages held, since a topic may carry nothing but an unhomed arm's zeros.
    layout = survey.layout if survey.streams else recording.layout
    joints = layout_lines(layout)
    if frames and layout.channels:
        joints[0] += f", with values for {with_joints} of {frames} frames"
    labels = _labels(recording, frames, labelled, with_instrument) if has_camera else ["none"]
    amiss = survey.conditions.most_common(8)
    return {
        "Recording": [str(recording.path)],
        "Frames": [_frames(recording, sizes, windows) if frames else no_frames],
        "Stereo": ["two eyes side by side: choose with --side-by-side"] * survey.side_by_side,
        "Joints": joints,
        "Conditions": [f"{note} ({count} of {frames} frames)" for note, count in amiss],
        "Labels": labels,
        "Video delay": [str(survey.delay.estimate())],
    }


def _frames(recording: Recording, sizes: Counter[Size], windows: int) -> str:
    frames = sizes.total()
    parts = [
        str(frames)
        if frames == recording.frame_count
        else f"{frames} of {recording.frame_count} readable"
    ]
    parts += [f"{width}x{height}" for (width, height), _ in sizes.most_common(3)]
    if len(sizes) > 3:
        parts.append(f"{len(sizes) - 3} other sizes")
    if recording.rate:
        parts.append(f"{recording.rate:.1f} Hz")
    if windows > 1:
        parts.append(f"in {windows} unbroken runs")
    if recording.camera:
        parts.append(f"from {recording.camera}")
    return ", ".join(parts)


def _labels(recording: Recording, frames: int, labelled: int, with_instrument: int) -> list[str]:
    if recording.label_source is None:
        return ["none"]
    coverage = f"{recording.label_count} masks, with no images"
    if frames:
        coverage = (
            f"{labelled} of {frames} frames ({labelled / frames:.0%}), "
            f"{with_instrument} with an instrument"
        )
    lines = [coverage, f"from {' and '.join(recording.labels.sources)}"]
    left_out = recording.labels.left_out
    return [*lines, f"and {left_out} model-labelled"] if left_out else lines


def stream_table(streams: Mapping[str, StreamStats]) -> Table:
    """Tabulate each stream's type, count, rate, gaps, sizes and odd stamps."""
    table = Table(box=None, pad_edge=False)
    for title in ("Topic", "Type", "Count", "Rate", "Gaps", "Notes"):
        numeric = title in ("Count", "Rate")
        table.add_column(title, justify="right" if numeric else "left", overflow="fold")
    for name, stream in sorted(streams.items()):
        rate = f"{stream.rate:.1f} Hz" if stream.rate else "-"
        gaps = f"{stream.gaps}, longest {stream.longest_gap * 1000:,.0f} ms" if stream.gaps else "0"
        cells = name, stream.type.rpartition("/")[2], str(stream.count), rate, gaps, _notes(stream)
        table.add_row(*map(Text, cells))
    return table


def layout_lines(layout: JointLayout) -> list[str]:
    """Say how many channels there are, then list each arm's."""
    if not layout.channels:
        return ["none"]
    lines = [f"{len(layout)} channels"]
    for arm in layout.arms:
        joints = (layout.channels[index].partition("/")[2] for index in layout.indices(arm))
        lines.append(f"{arm}: {', '.join(joints)}")
    return lines


def _notes(stream: StreamStats) -> str:
    stamps = {
        "zero": stream.zero_stamps,
        "repeated": stream.repeated_stamps,
        "backward": stream.backward_stamps,
    }
    notes = [f"{width}x{height}" for (width, height), _ in stream.sizes.most_common(3)]
    notes += [f"{kind} stamps: {count}" for kind, count in stamps.items() if count]
    return ", ".join(notes)
