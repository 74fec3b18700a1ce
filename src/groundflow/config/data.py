"""Training sources and benchmarks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt, ValidationError, model_validator

from groundflow.config.base import Section, Unkeyed
from groundflow.errors import UserError

UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
Convention = Literal["xyxy-unit", "xyxy-1000", "xyxy-pixels", "xywh-pixels"]
Layout = Literal["screenspot", "screenspot-pro", "osworld-g", "conversations"]
Sampling = Annotated[str, Field(pattern=r"^(all|(first|end|random):([0-9]+|[0-9]+(\.[0-9]+)?%))$")]


class SourceSettings(Section):
    """Training data."""

    path: Annotated[UserPath, Unkeyed]
    """A JSON array or JSONL, in the conversation or the element layout."""
    images: Annotated[UserPath, Unkeyed]
    """The folder that the records' image paths start at."""
    expected_records: NonNegativeInt | None = None
    """Another count, before rejection and sampling, stops the run."""
    boxes: Convention = "xyxy-unit"
    """How the file writes boxes. It is never guessed."""
    max_rejected: float = Field(0.01, ge=0, le=1)
    """A larger share of bad records stops the run."""
    sampling_strategy: Sampling = "all"
    """`all`, or `first:N`, `end:N` or `random:N`, with N a count or a percentage."""
    # Unkeyed, so that it redoes no verification. Training takes it as an argument of its own.
    weight: Annotated[float, Unkeyed] = Field(1.0, gt=0, le=1000)
    """Times that an epoch uses each record. 2 repeats the source; 0.25 uses a fixed quarter of it."""
    shards: Annotated[int, Unkeyed] = Field(1, ge=1, le=256)
    """Jobs over which the verification of images is spread."""


class BenchmarkSettings(Section):
    """Examples to evaluate on."""

    path: Annotated[UserPath, Unkeyed]
    """The benchmark's folder, or one annotation file."""
    layout: Layout
    """`screenspot`, `screenspot-pro`, `osworld-g`, or `conversations` for held-out training data."""
    images: Annotated[UserPath | None, Unkeyed] = None
    """By default `images/` in the benchmark's folder, or beside its file. Parquet files hold their own."""
    boxes: Convention = "xyxy-unit"
    """How the `conversations` layout writes boxes. The other layouts have their own conventions."""

    @model_validator(mode="after")
    def _boxes_need_conversations(self) -> Self:
        if self.boxes != "xyxy-unit" and self.layout != "conversations":
            raise ValueError(f"`layout: {self.layout}` has its own box convention, so remove `boxes`")
        return self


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
        name = dataset.name or dataset.json_path.stem
        added = sources.get(name) or {}
        if name in merged or "path" in added:
            raise UserError(f"Two sources are named {name!r}, one of them in {data_config}. Give one another name.")
        merged[name] = {
            "path": data_config.parent / dataset.json_path,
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
