"""Reading the YAML and JSON that users hand in, within limits, with each fault as one line."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from toolseg_ros.errors import ToolsegError, one_line

MIB = 1 << 20
_YAML_DEPTH = 32
_YAML_VALUES = 100_000
_YAML_WORD = 10_000
_BYTES_A_JSON_VALUE = 8
_PROBLEMS_NAMED = 5


class Settings(BaseModel):
    """Frozen settings in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_small(path: Path, what: str, largest: int = MIB) -> str:
    """Return the text of a file of at most `largest` bytes, which errors call `what`."""
    try:
        with path.expanduser().open("rb") as file:
            # A read reserves all that it asks for. The MiB is for a pipe, which tells no size.
            size = path.expanduser().stat().st_size
            data = file.read(max(size, MIB) + 1) if size <= largest else b""
    except OSError as error:
        raise ToolsegError(f"cannot read {what} from {path}: {error.strerror}") from error
    check_size(max(size, len(data)), path, what, largest if size else min(largest, MIB))
    text = data.decode(json.detect_encoding(data), "replace")
    if "\0" in text:
        raise ToolsegError(f"{path} is not {what}: it is not UTF-8 text")
    return text


def check_size(size: int, source: object, what: str, largest: int = MIB) -> None:
    """Refuse more than `largest` bytes. Call it before unpacking anything."""
    if size > largest:
        raise ToolsegError(
            f"{source} is too large to be {what}: the limit is {largest / MIB:g} MiB"
        )


def read_yaml(path: Path, what: str) -> Any:  # noqa: ANN401
    """Read a file of one YAML document. An empty one gives None."""
    documents = parse_yaml(read_small(path, what), path)
    if len(documents) > 1:
        raise ToolsegError(f"{path} holds several documents: keep one, and remove the `---`")
    return documents[0] if documents else None


def parse_yaml(text: str, source: object) -> list[Any]:
    """Return the documents that are not empty."""
    try:
        _check_yaml(text, source)
        return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each is not None]
    # PyYAML lets Python's own errors through for a value such as the date 2026-13-45.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise ToolsegError(f"{source} is not YAML: {cause}") from error


def read_json(
    path: Path,
    what: str,
    largest: int = MIB,
    object_hook: Callable[[dict[str, Any]], Any] | None = None,
) -> Any:  # noqa: ANN401
    """Read a JSON file of at most `largest` bytes."""
    return parse_json(read_small(path, what, largest), path, what, largest, object_hook)


def parse_json(
    text: str,
    source: object,
    what: str,
    largest: int = MIB,
    object_hook: Callable[[dict[str, Any]], Any] | None = None,
) -> Any:  # noqa: ANN401
    """Parse JSON of at most `largest` characters, and an eighth as many values."""
    check_size(len(text), source, what, largest)
    most = largest // _BYTES_A_JSON_VALUE  # In memory, `[],` takes twenty times its length.
    if sum(map(text.count, ",[{")) > most:
        raise ToolsegError(f"{source} is too large to be {what}: the limit is {most:,} values")
    try:
        return json.loads(text, object_hook=object_hook)
    except RecursionError:
        raise ToolsegError(f"{source} is not {what}: it is nested too deeply") from None
    except ValueError as error:
        raise ToolsegError(f"{source} is not {what}: bad JSON, {one_line(error)}") from error


@contextmanager
def faults_of(source: object) -> Iterator[None]:
    """Turn a bad setting into an error that names where it came from."""
    try:
        yield
    except ValidationError as error:
        raise ToolsegError(f"{source}: {describe(error)}") from error


def describe(error: ValidationError) -> str:
    """Name the first bad settings by their dotted paths, with what is wrong with each."""
    named = [
        f"{'.'.join(map(str, problem['loc'])) or 'settings'}: {problem['msg']}"
        for problem in error.errors()[:_PROBLEMS_NAMED]
    ]
    more = error.error_count() - len(named)
    return "; ".join(named + [f"and {more} more"] * bool(more))


@dataclass
class _Extent:
    """How much a YAML value holds once its aliases are written out."""

    values: int = 1
    characters: int = 0
    depth: int = 0
    anchor: str | None = None
    keys: set[str] | None = None
    children: int = 0


def _check_yaml(text: str, source: object) -> None:
    """Measure the document from the parser's events, before anything is built from them."""
    anchors: dict[str | None, _Extent] = {}
    opened = [_Extent()]
    for event in yaml.parse(text, yaml.CSafeLoader):
        where = f"{source}, line {event.start_mark and event.start_mark.line + 1}"
        if isinstance(event, yaml.CollectionStartEvent):
            keys: set[str] | None = set() if isinstance(event, yaml.MappingStartEvent) else None
            opened.append(_Extent(anchor=event.anchor, keys=keys))
            # Until it ends, an alias of it would be inside it: endless.
            anchors[event.anchor] = _Extent(depth=_YAML_DEPTH)
            _check_extent(opened[-1], len(opened) - 1, where)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            done = opened.pop()
            anchors[done.anchor] = done
        elif isinstance(event, yaml.ScalarEvent):
            _check_scalar(event, opened[-1], where)
            done = anchors[event.anchor] = _Extent(characters=len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            done = anchors.get(event.anchor, _Extent())
        else:
            continue
        parent = opened[-1]
        parent.children += 1
        parent.values += done.values
        parent.characters += done.characters
        parent.depth = max(parent.depth, done.depth + 1)
        _check_extent(parent, len(opened) - 2, where)


def _check_extent(extent: _Extent, level: int, where: str) -> None:
    if level + extent.depth > _YAML_DEPTH:
        raise ToolsegError(f"{where}: nested too deeply: the limit is {_YAML_DEPTH} levels")
    if extent.values > _YAML_VALUES or extent.characters > MIB:
        raise ToolsegError(
            f"{where}: too large: with aliases written out, "
            f"the limit is {_YAML_VALUES:,} values and 1 MiB"
        )


def _check_scalar(event: yaml.ScalarEvent, parent: _Extent, where: str) -> None:
    # A long word can be a number, which takes quadratic time to read.
    if len(event.value) > _YAML_WORD:
        raise ToolsegError(f"{where}: too large: the limit is {_YAML_WORD:,} characters a value")
    if parent.keys is not None and parent.children % 2 == 0 and event.value != "<<":
        if event.value in parent.keys:
            raise ToolsegError(f"{where}: {event.value!r} is set twice: keep one")
        parent.keys.add(event.value)
