"""Where toolseg keeps what it can make again, and digests that tell when a thing has changed.

Label manifests store the digests too.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_cache_path

_DIGITS = 16
_CHUNK = 1 << 20


def cache_folder(kind: str) -> Path:
    """Return `~/.cache/toolseg/KIND`, or its place under XDG_CACHE_HOME."""
    return user_cache_path("toolseg") / kind


def digest_bytes(data: bytes) -> str:
    """Identify some bytes."""
    return hashlib.sha256(data).hexdigest()[:_DIGITS]


def digest_value(value: object) -> str:
    """Identify anything whose `repr` says all of it."""
    return digest_bytes(repr(value).encode())


def digest_files(paths: Sequence[Path]) -> str:
    """Identify the files' contents, in order."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK):
                digest.update(chunk)
    return digest.hexdigest()[:_DIGITS]
