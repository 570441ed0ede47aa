"""Printing what was found out about a recording or a rig."""

from collections.abc import Mapping, Sequence

from rich.console import Console

from toolseg_ros.recordings import StreamStats, stream_table


def print_findings(findings: Mapping[str, Sequence[str]]) -> None:
    """Print lines beside their headings, never folded, so that a command can be pasted."""
    for heading, lines in findings.items():
        for number, line in enumerate(lines):
            print(f"{'' if number else heading:<13}{line}", flush=True)


def print_streams(streams: Mapping[str, StreamStats]) -> None:
    """Print a table of the streams, if there are any."""
    if streams:
        print()
        console = Console()
        if not console.is_terminal:
            console.width = 1000  # A file or a pipe has no edge to fold topic names at.
        console.print(stream_table(streams))
