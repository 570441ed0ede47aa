"""The error that users see, and phrases for its one-line messages."""

from collections.abc import Collection


class ToolsegError(Exception):
    """Bad input or a missing resource. The message is one line that names the cause."""


def counted(count: int, noun: str) -> str:
    """Put a number before its noun: `1 frame`, `2 frames`."""
    return f"{count} {noun}{'s' * (count != 1)}"


def some(names: Collection[str], limit: int = 3) -> str:
    """Name the first few."""
    return ", ".join(list(names)[:limit]) + (", ..." if len(names) > limit else "")


def one_line(error: BaseException) -> str:
    """Give the gist of any error, a library's included."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
