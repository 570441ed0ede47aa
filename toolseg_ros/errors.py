"""The error that users see."""


class ToolsegError(Exception):
    """Bad input or a missing resource. The message is one line that names the cause."""
