"""Checking the settings that users write, with each fault as one line."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError
from yaml import YAMLError

from toolseg_ros.errors import ToolsegError

_LARGEST_FILE = 1 << 20


class Settings(BaseModel):
    """Frozen settings in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_small(path: Path, what: str) -> str:
    """Return the text of a small file, which errors call `what`."""
    try:
        with path.expanduser().open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise ToolsegError(f"cannot read {what} from {path}: {error.strerror}") from error
    if len(text) > _LARGEST_FILE:
        raise ToolsegError(f"{path} is too large to be {what}")
    if "\0" in text:
        raise ToolsegError(f"{path} is not {what}: it is not UTF-8 text")
    return text


@contextmanager
def faults_of(source: object) -> Iterator[None]:
    """Turn bad YAML or a bad setting into an error that names where it came from."""
    try:
        yield
    except YAMLError as error:
        raise ToolsegError(f"{source} is not YAML: {' '.join(str(error).split())}") from error
    except ValidationError as error:
        raise ToolsegError(f"{source}: {describe(error)}") from error


def describe(error: ValidationError) -> str:
    """Name each bad setting by its dotted path, with what is wrong with it."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'settings'}: {problem['msg']}"
        for problem in error.errors()
    )
