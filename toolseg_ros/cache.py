"""Where toolseg keeps what it can make again."""

from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(kind: str) -> Path:
    """Return `~/.cache/toolseg/KIND`, or its place under XDG_CACHE_HOME."""
    return user_cache_path("toolseg") / kind
