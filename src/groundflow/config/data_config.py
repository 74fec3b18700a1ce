"""GUI-Actor's and Seg2Click's own `data_config.yaml`."""

from collections.abc import Mapping
from itertools import chain, count
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from groundflow.config.data import Sampling, UserPath
from groundflow.errors import UserError


class _Dataset(BaseModel):
    """An entry of GUI-Actor's `data_config.yaml`. The file is not ours, so other keys are let through."""

    json_path: UserPath
    images_folder: UserPath
    name: str | None = None
    sampling_strategy: Sampling = "all"


class _DataConfig(BaseModel):
    datasets: list[_Dataset]


def merge_sources(sources: Mapping[str, Mapping[str, Any]], data_config: Path) -> dict[str, Mapping[str, Any]]:
    """The sources of a `data_config.yaml`, with the settings that `sources` adds to them, and then its others."""
    merged: dict[str, Mapping[str, Any]] = {}
    for dataset in _read_datasets(data_config):
        stem, path = dataset.name or dataset.json_path.stem, data_config.parent / dataset.json_path
        name = next(name for name in chain([stem], (f"{stem}_{n}" for n in count(2))) if name not in merged)
        # Settings such as `boxes` and `holdout` belong to the file, however often it is listed.
        repeated = stem in merged and merged[stem]["path"] == path
        added = {**((sources.get(stem) or {}) if repeated else {}), **(sources.get(name) or {})}
        if "path" in added:
            raise UserError(f"Two sources are named {name!r}, one of them in {data_config}. Give one another name.")
        merged[name] = {
            "path": path,
            "images": data_config.parent / dataset.images_folder,
            "sampling_strategy": dataset.sampling_strategy,
            **added,
        }
    return merged | {name: settings for name, settings in sources.items() if name not in merged}


def _read_datasets(path: Path) -> list[_Dataset]:
    try:
        with path.open("rb") as file:
            return _DataConfig.model_validate(yaml.safe_load(file)).datasets
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"Cannot read the data_config {path}: {error}") from None
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc'])) or 'file'}: {fault['msg']}" for fault in error.errors())
        raise UserError(f"{path} must hold `datasets`, a list of `json_path` and `images_folder`. {faults}") from None
