"""Presets: small YAML files that say how a published model is asked, and how it answers."""

from pathlib import Path
from typing import Any, NamedTuple

import yaml

BUILT_IN = Path(__file__).with_name("presets")


class Preset(NamedTuple):
    settings: dict[str, Any]
    needs: dict[str, str]
    """The settings that the user must supply, and where each is published."""
    run_on_real_weights: bool


def preset_names() -> list[str]:
    return sorted(file.stem for file in BUILT_IN.glob("*.yaml"))


def read_preset(name: str) -> Preset:
    """`name` is a built-in preset's, or the path of a file."""
    built_in = name.lower() in preset_names()
    path = BUILT_IN / f"{name.lower()}.yaml" if built_in else Path(name).expanduser()
    if not path.is_file():
        raise ValueError(f"there is no preset `{name}`. Name a YAML file, or one of: {', '.join(preset_names())}.")
    try:
        settings = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise ValueError(f"the preset {path} cannot be read: {error}") from None
    if not isinstance(settings, dict) or not isinstance(needs := settings.pop("needs", {}), dict):
        raise ValueError(f"the preset {path} must hold `key: value` settings, and so must its `needs`.")
    return Preset(settings, needs, bool(settings.pop("run_on_real_weights", not built_in)))
