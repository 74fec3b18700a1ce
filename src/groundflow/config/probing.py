"""The prober, and experiments that refine another's clicks."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from groundflow.config.base import MIN_PIXELS, MIN_ZOOM_SIZE, ModelSettings, Section, Unkeyed

Probe = Literal["transcript", "read-back", "yes-no"]
ViewSide = Annotated[int, Field(ge=32, le=4096)]


class ProberSettings(ModelSettings):
    """A frozen model that gives a second opinion on clicks and labels."""

    model: Annotated[str, Unkeyed]
    """A vision-language model of any supported family, as a Hub name or a folder."""
    max_pixels: int | None = Field(None, ge=MIN_PIXELS)
    """A larger view is scaled down to this many pixels. By default the model's own processor decides."""
    probe: Probe = "transcript"
    """How a click is scored, for verdicts, label scores and re-ranking. The audit measures all three ways.
    If `view` is a fixed size, which may cut through words, the default is `read-back`."""
    view: Literal["element"] | tuple[ViewSide, ViewSide] = "element"
    """What the prober sees of a click. `element` is the element under it, cut out automatically. A width and a height
    give a crop of that many pixels, with a ring around the click."""
    pack_tokens: Annotated[PositiveInt, Unkeyed] = 8192
    """The tokens in one forward pass. Lower it to save memory."""

    audit_on: Annotated[str | None, Unkeyed] = None
    """The benchmark that the prober is audited on. By default each benchmark has its own audit."""
    audit_examples: int = Field(600, ge=16)
    """The most labelled examples to use in the audit. A quarter of them are used only to choose the threshold."""
    clicks: PositiveInt | None = None
    """Judge only a sample of this many clicks for each experiment and benchmark. By default, all are judged."""
    seed: int = Field(0, ge=0)
    """The seed for sampling the audit's examples and the clicks."""
    screen_labels: Annotated[list[str], Unkeyed] = Field([])
    """Score every label of these sources. The sources of an experiment with `min_label_score` are always scored."""

    @model_validator(mode="before")
    @classmethod
    def _probe_suits_view(cls, settings: Any) -> Any:
        fixed = isinstance(settings, dict) and settings.get("view", "element") != "element"
        return {"probe": "read-back", **settings} if fixed else settings


class RefinedExperiment(Section):
    """Improves the clicks of another experiment."""

    refine: Annotated[str, Unkeyed]
    """The experiment whose clicks are refined."""
    zoom: bool = False
    """Predict again on a full-resolution crop around the first click."""
    zoom_size: int | None = Field(None, ge=MIN_ZOOM_SIZE)
    """The side of that crop, in pixels of the screenshot.
    By default 40% of the screenshot's shorter side, or 1,024 for a model that writes coordinates."""
    rerank: bool = False
    """Let the prober choose among the mask's top regions. With `zoom`, it does so for both predictions."""
    regions: int = Field(3, ge=2)
    """The most regions that the prober chooses among."""
    abstain_below: float | None = Field(None, gt=0, le=1)
    """Give no click if the confidence is lower than this."""

    @property
    def needs_model(self) -> bool:
        return self.zoom or self.rerank

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.zoom or self.rerank or self.abstain_below):
            raise ValueError("a refinement needs `zoom: true`, `rerank: true` or `abstain_below`")
        return self
