"""Short names that change whenever their subject does. Label manifests store them."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

_DIGITS = 16
_CHUNK = 1 << 20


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
