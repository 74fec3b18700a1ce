"""From YAML files to the typed config, with every fault in one message."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from pydantic import ValidationError

from groundflow.config.base import Section
from groundflow.config.data_config import merge_sources
from groundflow.config.root import Config, kind_of, suggest
from groundflow.config.sweeps import as_written, expand_sweeps
from groundflow.errors import UserError

USERS_PREFIX = "x-"
"""Top-level keys that start so are for the user's own anchors and rules."""


class _Loader(yaml.SafeLoader):
    """Keys stay text, so that `no` or `2024` can be a name, and a repeated one is an error."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_mapping(node, deep)


def load_config(*paths: Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """Later files, and then `overrides`, add to earlier ones. Paths start at the current directory."""
    settings: dict[str, Any] = {}
    for layer in [*map(read_yaml, paths), overrides or {}]:
        settings = _merged(settings, layer)
    return _checked(settings, paths)


def config_from(settings: Mapping[Any, Any], paths: Sequence[Path], root: Path) -> Config:
    """From what Snakemake made of these files. `root` is the prefix of a module."""
    spellings = {yaml.safe_load(key): key for path in paths for key in _plain_keys(read_yaml(path))}
    config = _checked(_respelled(settings, spellings, root), paths)
    config._root = root
    return config


def _plain_keys(value: Any) -> Iterator[str]:
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield from [key] if re.fullmatch(r"\w[\w.]*", str(key)) else []
        yield from _plain_keys(inner)


def _respelled(value: Any, spellings: dict[Any, str], root: Path) -> Any:
    """Snakemake reads a name such as `no` or `1.10` as a value. And a module's own results are under its prefix."""
    if isinstance(value, Mapping):
        return {
            key if isinstance(key, str) else spellings.get(key, str(key)): _respelled(inner, spellings, root)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [_respelled(inner, spellings, root) for inner in value]
    is_a_result = isinstance(value, str) and value.startswith(("results/screens/", "results/models/"))
    return str(root / value) if is_a_result and root != Path() else value


def _checked(settings: dict[str, Any], paths: Sequence[Path]) -> Config:
    settings = {key: value for key, value in settings.items() if not key.startswith(USERS_PREFIX)}
    # A section whose lines are all commented out reads as null.
    settings = {key: value for key, value in settings.items() if value is not None or key not in Config.model_fields}
    if isinstance(data_config := settings.get("data_config"), str) and _is_table(
        sources := settings.get("sources", {})
    ):
        settings["sources"] = merge_sources(sources, Path(data_config).expanduser())
    settings = expand_sweeps(settings)
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        faults = "".join(f"\n  {fault}" for fault in dict.fromkeys(_explain(each, settings) for each in error.errors()))
        files = ",".join(f" {path}" for path in paths)
        raise UserError(f"The config{files} has errors:{faults}\n`groundflow docs config` lists every key.") from None


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            settings = yaml.load(file, _Loader) or {}
    except FileNotFoundError:
        raise UserError(f"Cannot read the config {path}: there is no such file.") from None
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"Cannot read the config {path}: {error}") from None
    if not isinstance(settings, dict):
        raise UserError(f"The config {path} must hold sections such as `sources:` and `experiments:`.")
    return settings


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return {**old, **{key: _merged(old.get(key), value) for key, value in new.items()}}
    return new


def _is_table(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(row, dict | None) for row in value.values())


def _explain(fault: Mapping[str, Any], settings: dict[str, Any]) -> str:
    location = map(str, as_written(fault["loc"], settings))
    # pydantic adds the names of a union's members, which mean nothing to a user.
    where = ".".join(part for part in location if not re.search(r"\[|^constrained-", part))
    if fault["type"] == "extra_forbidden":
        *parents, key = fault["loc"]
        if not parents and not get_close_matches(key, Config.model_fields):
            return f"{where}: unknown key. {suggest(key, Config.model_fields)} Start a key of your own with `x-`."
        sweep = ["sweep"] if parents[:-1] == ["experiments"] else []
        return f"{where}: unknown key. {suggest(key, [*_section_at(parents, settings).model_fields, *sweep])}"
    if fault["type"] in ("model_type", "dict_type"):
        return f"{where}: expected `key: value` settings, not {fault['input']!r}"
    message = fault["msg"].removeprefix("Value error, ")
    return f"{where}: {message}" if where else message


def _section_at(location: list[Any], settings: Any) -> type[Section]:
    section: type[Section] = Config
    parts = iter(location)
    for part in parts:
        annotation, settings = section.model_fields[part].annotation, settings[part]
        if get_origin(annotation) is dict:
            settings = settings[next(parts)]
        section, *others = _sections_in(annotation)
        if others:
            section = kind_of(settings)
    return section


def _sections_in(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections_in(inner)
