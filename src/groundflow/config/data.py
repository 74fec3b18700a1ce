"""Training sources, benchmarks, and predictions that were made elsewhere."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, field_validator, model_validator

from groundflow.config.base import Section, Unkeyed

UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
UserPaths = UserPath | Annotated[list[UserPath], Field(min_length=1)]
Convention = Literal["xyxy-unit", "xyxy-pixels", "xywh-pixels", "xyxy-1000", "xywh-unit", "xywh-percent"]
Coordinates = Literal["pixels", "fractions", "thousandths", "percent"]
Layout = Literal[
    "rows", "conversations", "ms-swift", "coco", "label-studio", "screenspot", "screenspot-pro", "osworld-g"
]
Sampling = Annotated[str, Field(pattern=r"^(all|(first|end|random):([0-9]+|[0-9]{1,4}(\.[0-9]+)?%))$")]
Two = Annotated[list[str], Field(min_length=2, max_length=2)]
Four = Annotated[list[str], Field(min_length=4, max_length=4)]


def spelled(path: Path | list[Path] | None) -> str:
    """As the config writes it."""
    return f"[{', '.join(map(str, path))}]" if isinstance(path, list) else str(path)


class Fields(Section):
    """The names of your fields, if they are not the usual ones. A dot reaches into a field, as in `target.rect`."""

    image: str | None = None
    """The screenshot's path, or in Parquet the image itself. Usually `image`."""
    instruction: str | None = None
    """The instruction's text. Usually `instruction`."""
    box: str | Four | None = None
    """The box, as one field of four numbers or as four fields. Usually `bbox`."""
    point: str | Two | None = None
    """A point in place of a box, as one field of two numbers or as two fields. It needs `point_radius`."""
    id: str | None = None
    """The example's name. Usually `id`."""
    size: str | Two | None = None
    """The width and height that the screenshot had when it was annotated. Usually `img_size` or `image_size`."""


class AnnotationSettings(Section):
    """What sources and benchmarks share."""

    images: Annotated[UserPath | None, Unkeyed] = None
    """The folder that image paths are relative to. The default is `images/` beside the annotations, or else the
    annotations' own folder."""
    layout: Layout | None = None
    """How the fields are arranged. By default this is recognised. If you set it, a file that differs is refused."""
    fields: Fields = Fields()
    """The names of your fields, if they are not the usual ones."""
    boxes: Convention | None = None
    """What the numbers of boxes and points mean. The default is the layout's own convention, or else `xyxy-unit`."""
    insist: bool = False
    """Read the boxes as `boxes` says, even if their numbers suggest another convention."""
    point_radius: float | None = Field(None, ge=1, allow_inf_nan=False)
    """Turn each point that has no box into a square that reaches this many pixels to each side."""
    exif_frame: Literal["upright", "stored"] | None = None
    """For images that EXIF rotates: whether the boxes were drawn on the image as a viewer shows it (`upright`), or on
    its `stored` pixels."""


class SourceSettings(AnnotationSettings):
    """Training data."""

    path: Annotated[UserPaths, Unkeyed]
    """A JSON, JSONL, Parquet or CSV file. It can also be a folder, a glob, or a list of any of these."""
    expected_records: NonNegativeInt | None = None
    """Stop the run if the source has another number of records, counted before rejection and sampling."""
    max_rejected: float = Field(0.01, ge=0, le=1)
    """Stop the run if a larger share of the records is bad."""
    sampling_strategy: Sampling = "all"
    """Which records to use: `all`, `first:N`, `end:N` or `random:N`. N is a count or a percentage, as in `random:10%`.
    More than 100% repeats records."""
    # Unkeyed, so that it redoes no verification. Training takes it as an argument of its own.
    weight: Annotated[float, Unkeyed] = Field(1.0, gt=0, le=1000)
    """How often an epoch uses each record. 2 uses the source twice, and 0.25 uses a fixed quarter of it."""
    holdout: float = Field(0, ge=0, lt=1)
    """The share of screenshots that is never trained on. To score on them, name this as a benchmark's `source`."""
    shards: Annotated[int, Unkeyed] = Field(1, ge=1, le=256)
    """How many jobs share the verification of the images."""


class BenchmarkSettings(AnnotationSettings):
    """Examples to score models on. Give either `path` or `source`."""

    path: Annotated[UserPaths | None, Unkeyed] = None
    """A JSON, JSONL, Parquet or CSV file. It can also be a folder, a glob, or a list of any of these."""
    source: Annotated[str | None, Unkeyed] = None
    """Use this source's `holdout` as the benchmark."""
    breakdowns: list[str] = Field(default=[])
    """Add a table of scores for each of these fields. `file` stands for the annotation file's name."""

    @model_validator(mode="after")
    def _path_or_source(self) -> Self:
        if (self.path is None) == (self.source is None):
            raise ValueError("give either `path`, or `source` to use a source's holdout, but not both")
        if self.source and (others := self.model_dump(exclude_defaults=True, exclude={"source"})):
            raise ValueError(f"a holdout is read as its source is, so remove `{'`, `'.join(others)}`")
        return self


class PredictionFields(Section):
    """The names of your fields, if they are not the usual ones. A dot reaches into a field, as in `target.rect`."""

    id: str | None = None
    """The example's id. Usually `id`."""
    point: str | Two | None = None
    """The click, as one field of two numbers or as two fields. Usually `pred`, or `x` and `y`."""
    confidence: str | None = None
    """The click's confidence, from 0 to 1. Usually `confidence`."""
    image: str | None = None
    """The screenshot's path. A row without an id is matched by this and its instruction. Usually `img_path`."""
    instruction: str | None = None
    """The instruction's text. Usually `prompt_to_evaluate` or `instruction`."""


class PredictionsSettings(Section):
    """The clicks for one benchmark. If you need only `path`, you can give the path in place of this section."""

    path: Annotated[UserPaths, Unkeyed]
    """A JSON, JSONL, Parquet or CSV file. It can also be a folder, a glob, or a list of any of these."""
    fields: PredictionFields = PredictionFields()
    """The names of your fields, if they are not the usual ones."""
    coordinates: Coordinates = "pixels"
    """The unit of the clicks: pixels of the original screenshot, or parts of its width and height."""
    insist: bool = False
    """Read the clicks as `coordinates` says, even if their numbers suggest another unit."""


class ImportedExperiment(Section):
    """Scores clicks that were made elsewhere."""

    predictions: dict[str, PredictionsSettings] = Field(min_length=1)
    """A file for each benchmark. Each row has an `id`, and either `x` and `y` or `pred: [x, y]`."""

    @field_validator("predictions", mode="before")
    @classmethod
    def _paths_stand_for_settings(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: {"path": one} if isinstance(one, str | Path | list) else one for name, one in given.items()}
