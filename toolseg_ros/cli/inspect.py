"""`toolseg inspect`."""

from toolseg_ros.cli.options import ImageTopic, Labels, OneEye, RecordingPath


def inspect(
    recording: RecordingPath,
    image: ImageTopic = None,
    labels: Labels = None,
    side_by_side: OneEye = None,
) -> None:
    """Show what a recording holds, and estimate its video delay."""
    from toolseg_ros.cli.findings import print_findings, print_streams
    from toolseg_ros.recordings import ReadOptions, Survey, inspect_recording, open_recording

    survey = Survey()
    options = ReadOptions(image, labels, side_by_side=side_by_side)
    findings = inspect_recording(open_recording(recording, options), survey)
    print_findings(findings)
    print_streams(survey.streams)
