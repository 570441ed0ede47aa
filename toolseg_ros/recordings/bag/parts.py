"""Which files make up a bag."""

import logging
import re
from pathlib import Path

from natsort import natsorted

from toolseg_ros.errors import ToolsegError, some
from toolseg_ros.labels import entries, files_in, has_suffix
from toolseg_ros.recordings.kinds import BAG_SUFFIXES, ROS2_SUFFIXES, is_recording
from toolseg_ros.validation import read_yaml

logger = logging.getLogger(__name__)


def is_one_bag(folder: Path) -> bool:
    """Tell a bag's folder from one that holds several recordings, or none."""
    found = _stored_parts(folder)
    if not found or _listed_names(folder):
        return bool(found)
    others = [e for e in entries(folder) if is_recording(e) and not has_suffix(e, BAG_SUFFIXES)]
    return not others and (len(found) == 1 or _is_split(found))


def bag_parts(path: Path) -> list[Path]:
    """List the files of the bag at `path` in order, and warn of any that is missing."""
    if not path.is_dir():
        return [path]
    found, listed = _stored_parts(path), _listed_names(path)
    present = {part.name.removesuffix(".zstd") for part in found}
    missing = [name for name in listed if name.removesuffix(".zstd") not in present]
    # Fewer files than listed are a loss; as many under other names were only renamed.
    if len(found) < len(listed):
        logger.warning(f"{path} lacks {some(missing)}: those messages are lost")
    return found


def bag_files(path: Path) -> list[Path]:
    """List the parts with all that goes with them: metadata, SQLite's logs, unpacked twins."""
    parts = files_in(path, BAG_SUFFIXES) if path.is_dir() else [path]
    logs = (Path(f"{part}-{kind}") for part in parts for kind in ("wal", "shm"))
    return [*parts, *filter(Path.exists, [path / "metadata.yaml", *logs])]


def _stored_parts(folder: Path) -> list[Path]:
    listed = _listed_names(folder)
    found = files_in(folder, ROS2_SUFFIXES if listed else BAG_SUFFIXES)
    # Of a compressed file and its plain twin, metadata.yaml names the one that is surely whole.
    by_name: dict[str, Path] = {}
    for part in sorted(found, key=lambda part: (part.name in listed, part.suffix != ".zstd")):
        by_name[part.name.removesuffix(".zstd")] = part
    return natsorted(by_name.values(), key=lambda part: part.name)


def _listed_names(folder: Path) -> list[str]:
    """Read metadata.yaml if it can be read. The files themselves hold all that is needed."""
    try:
        metadata = read_yaml(folder / "metadata.yaml", "a bag's metadata")
        paths = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        return [Path(path).name for path in paths]
    except (ToolsegError, KeyError, TypeError):
        return []


def _is_split(parts: list[Path]) -> bool:
    """Tell NAME_0, NAME_1, ... from separate bags that share a folder."""
    matches = [re.fullmatch(r"(.*)_(\d+)\.(mcap|db3|bag)(\.\w+)?", part.name) for part in parts]
    if not matches or not all(matches):
        return False
    numbers = {int(match[2]) for match in matches if match}
    return len({(match[1], match[3]) for match in matches if match}) == 1 and 0 in numbers
