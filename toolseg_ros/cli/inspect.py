"""`toolseg inspect`."""

from toolseg_ros.cli.options import ImageTopic, Labels, RecordingPath, SideBySide


def inspect(
    recording: RecordingPath,
    image: ImageTopic = None,
    labels: Labels = None,
    side_by_side: SideBySide = None,
) -> None:
    """Show a recording's topics, rates, gaps, joints and labels, and estimate its video delay."""
    from rich.console import Console

    from toolseg_ros.recordings.inspection import inspect_recording
    from toolseg_ros.recordings.opening import open_recording
    from toolseg_ros.recordings.recording import ReadOptions
    from toolseg_ros.recordings.report import stream_table
    from toolseg_ros.recordings.survey import Survey

    survey = Survey()
    options = ReadOptions(image, labels, side_by_side=side_by_side)
    findings = inspect_recording(open_recording(recording, options), survey)
    for heading, lines in findings.items():
        for number, line in enumerate(lines):
            print(f"{'' if number else heading:<13}{line}")
    if survey.streams:
        print()
        console = Console()
        if not console.is_terminal:
            console.width = 1000  # A file or a pipe has no edge to fold topic names at.
        console.print(stream_table(survey.streams))
