"""Recipes by name: a preset, or a YAML file that changes one."""

from pathlib import Path
from typing import Any

import yaml

from toolseg_ros.errors import ToolsegError
from toolseg_ros.training.config import TrainingConfig
from toolseg_ros.validation import faults_of

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("presets/*.yaml"))}


def load_config(name: str, default_preset: str = "live", seed: int | None = None) -> TrainingConfig:
    """Load a preset, or a YAML file that changes the preset named by its `preset` key."""
    settings = read_settings(name, default_preset) | ({} if seed is None else {"seed": seed})
    with faults_of(name):
        return TrainingConfig.model_validate(settings)


def read_settings(
    name: str, default_preset: str, presets: dict[str, Path] = PRESETS
) -> dict[str, Any]:
    """Read a preset, or a YAML file laid over the preset that it names."""
    path = presets.get(name, Path(name))
    if not path.is_file():
        raise ToolsegError(f"{name} is neither a file nor a preset ({', '.join(presets)})")
    with faults_of(name):
        settings = yaml.safe_load(path.read_bytes()) or {}
    if not isinstance(settings, dict):
        raise ToolsegError(f"{name} must hold `setting: value` lines")
    base = settings.pop("preset", None) or (None if name in presets else default_preset)
    if base is None:
        return settings
    if str(base) not in presets:
        raise ToolsegError(f"{name}: unknown preset {base!r}: choose from {', '.join(presets)}")
    return merge(read_settings(base, default_preset, presets), settings)


def merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Lay `changes` over `base`: mappings are merged, and anything else is replaced."""
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if nested else value
    return merged
