"""A survey in words and tables. Names are users' own, so nothing here is read as markup."""

from collections.abc import Mapping

from rich.table import Table
from rich.text import Text

from toolseg_ros.recordings.stream_stats import StreamStats
from toolseg_ros.stream import JointLayout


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
