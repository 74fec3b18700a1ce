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
    """Which of a row's fields holds what, where the names are not the usual ones. Dots reach into a row."""

    image: str | None = None
    """The screenshot's path, or in Parquet the image itself. Usually `image`."""
    instruction: str | None = None
    """Usually `instruction`."""
    box: str | Four | None = None
    """One field of four numbers, or four fields. Usually `bbox`."""
    point: str | Two | None = None
    """In place of a box: one field of two numbers, or two fields. It needs `point_radius`."""
    id: str | None = None
    """Usually `id`."""
    size: str | Two | None = None
    """The width and height that the screenshot had when it was annotated. Usually `img_size` or `image_size`."""


class AnnotationSettings(Section):
    """What sources and benchmarks share."""

    images: Annotated[UserPath | None, Unkeyed] = None
    """The folder that image paths start at. By default `images/` beside the annotations, or else their own folder."""
    layout: Layout | None = None
    """By default it is recognised by the rows' fields. A file that does not fit a declared layout is refused."""
    fields: Fields = Fields()
    """Which fields to read."""
    boxes: Convention | None = None
    """How the file writes boxes and points. By default the layout's own convention, or else `xyxy-unit`."""
    insist: bool = False
    """Read the boxes as declared, even though their values suggest another convention."""
    point_radius: float | None = Field(None, ge=1, allow_inf_nan=False)
    """A point without a box becomes a square that reaches this many pixels to each side."""
    exif_frame: Literal["upright", "stored"] | None = None
    """Where EXIF turns an image: whether boxes were drawn on it as a viewer shows it, or on its stored pixels."""


class SourceSettings(AnnotationSettings):
    """Training data."""

    path: Annotated[UserPaths, Unkeyed]
    """JSON, JSONL, Parquet or CSV: a file, a folder, a glob, or a list of them."""
    expected_records: NonNegativeInt | None = None
    """Another count, before rejection and sampling, stops the run."""
    max_rejected: float = Field(0.01, ge=0, le=1)
    """A larger share of bad records stops the run."""
    sampling_strategy: Sampling = "all"
    """`all`, or `first:N`, `end:N` or `random:N`, with N a count or a percentage. Over 100% repeats records."""
    # Unkeyed, so that it redoes no verification. Training takes it as an argument of its own.
    weight: Annotated[float, Unkeyed] = Field(1.0, gt=0, le=1000)
    """Times that an epoch uses each record. 2 repeats the source; 0.25 uses a fixed quarter of it."""
    holdout: float = Field(0, ge=0, lt=1)
    """The share of screenshots that is never trained on. A benchmark's `source` scores them."""
    shards: Annotated[int, Unkeyed] = Field(1, ge=1, le=256)
    """Jobs over which the verification of images is spread."""


class BenchmarkSettings(AnnotationSettings):
    """Examples to evaluate on. It has either `path` or `source`."""

    path: Annotated[UserPaths | None, Unkeyed] = None
    """JSON, JSONL, Parquet or CSV: a file, a folder, a glob, or a list of them."""
    source: Annotated[str | None, Unkeyed] = None
    """A source whose `holdout` is the benchmark."""
    breakdowns: list[str] = Field(default=[])
    """Fields to break the score down by, beside the layout's own. `file` is the annotation file's name."""

    @model_validator(mode="after")
    def _path_or_source(self) -> Self:
        if (self.path is None) == (self.source is None):
            raise ValueError("a benchmark has either `path`, or `source` for a source's holdout")
        if self.source and (others := self.model_dump(exclude_defaults=True, exclude={"source"})):
            raise ValueError(f"a holdout is read as its source is, so remove `{'`, `'.join(others)}`")
        return self


class PredictionFields(Section):
    """Which of a row's fields holds what, where the names are not the usual ones. Dots reach into a row."""

    id: str | None = None
    """The example's id. Usually `id`."""
    point: str | Two | None = None
    """One field of two numbers, or two fields. Usually `pred`, or `x` and `y`."""
    confidence: str | None = None
    """From 0 to 1. Usually `confidence`."""
    image: str | None = None
    """With `instruction`, it finds the example of a row that has no id. Usually `img_path`."""
    instruction: str | None = None
    """Usually `prompt_to_evaluate` or `instruction`."""


class PredictionsSettings(Section):
    """One benchmark's clicks. A path alone stands for `{path: ...}`."""

    path: Annotated[UserPaths, Unkeyed]
    """JSON, JSONL, Parquet or CSV: a file, a folder, a glob, or a list of them."""
    fields: PredictionFields = PredictionFields()
    """Which fields to read."""
    coordinates: Coordinates = "pixels"
    """What the numbers count: pixels of the original screenshot, or parts of its width and height."""
    insist: bool = False
    """Read the clicks as declared, even though their values suggest other coordinates."""


class ImportedExperiment(Section):
    """Scores clicks that were made elsewhere."""

    predictions: dict[str, PredictionsSettings] = Field(min_length=1)
    """For each benchmark, a file with rows of `id` with `x` and `y`, or with `pred: [x, y]`."""

    @field_validator("predictions", mode="before")
    @classmethod
    def _paths_stand_for_settings(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: {"path": one} if isinstance(one, str | Path | list) else one for name, one in given.items()}
