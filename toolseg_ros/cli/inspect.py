"""`toolseg inspect`."""

from toolseg_ros.cli.options import Classes, Frames, ImageTopic, Labels, RecordingPath, SideBySide


def inspect(
    recording: RecordingPath,
    frames: Frames = None,
    image: ImageTopic = None,
    labels: Labels = None,
    classes: Classes = None,
    side_by_side: SideBySide = None,
) -> None:
    """Show what a recording holds, and estimate its video delay."""
    from toolseg_ros.cli.findings import print_findings, print_streams
    from toolseg_ros.recordings import ReadOptions, inspect_recording

    options = ReadOptions(
        image, labels, side_by_side=side_by_side, classes=tuple(classes or ()), frames=frames
    )
    findings, streams = inspect_recording(recording, options)
    print_findings(findings)
    print_streams(streams)
