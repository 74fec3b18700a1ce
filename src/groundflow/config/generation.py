"""Experiments in which a model writes its click as coordinates."""

from typing import Annotated, Self

from pydantic import Field, FiniteFloat, PositiveInt, model_validator

from groundflow.config.answers import AnswerSettings
from groundflow.config.base import MIN_PIXELS, ModelSettings, Section, Unkeyed


class Guidance(Section):
    """Classifier-free guidance."""

    scale: FiniteFloat = 1.0
    """Classifier-free guidance scale; 1 turns it off."""
    image_scale: FiniteFloat | None = None
    """A separate guidance scale for the screenshot. The default is `scale`."""
    text_scale: FiniteFloat | None = None
    """A separate guidance scale for the instruction. The default is `scale`."""
    batched: bool = True
    """Run the two or three prompts of guidance in one batch. `false` runs each in its own cached forward pass."""


class Sampling(Section):
    """Draws each token at random. A question's draws depend only on the seed, the screenshot and the instruction."""

    temperature: FiniteFloat = Field(1.0, ge=0.001)
    """The logits are divided by this."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Keep the likeliest tokens that together hold this much probability, and renormalise."""
    min_tokens: PositiveInt = 1
    """Keep at least this many tokens, whatever `top_p` says."""
    seed: int = 42
    """The seed of the random draws."""


class GeneratorExperiment(ModelSettings, AnswerSettings):
    """Runs and scores a model that writes its click as coordinates. Of the settings for the question and the answer,
    Florence-2 takes only `prompt`."""

    generator: Annotated[str, Unkeyed]
    """A Hub name or a folder: any supported backbone, an adapter for one, or Florence-2."""
    max_pixels: int | None = Field(None, ge=MIN_PIXELS)
    """A larger screenshot is scaled down to this many pixels. By default the model's own processor decides."""
    constrained: bool | None = None
    """Let the model write only in the form of `answer`, so that every answer parses. `false` lets it write freely, as
    the presets do. The default is `true`, unless `reasoning` is set."""
    max_phrase_tokens: int = Field(64, ge=0, le=1000)
    """The most tokens of the phrase that Florence-2 writes before its box."""
    guidance: Guidance = Guidance()
    """Classifier-free guidance. It is off by default."""
    sampling: Sampling | None = None
    """Draw tokens at random. By default, decoding is greedy."""
    compile: Annotated[bool, Unkeyed] = True
    """On a GPU, compile Florence-2's decoding step with torch.compile."""

    @model_validator(mode="after")
    def _reasons_freely(self) -> Self:
        if self.reasoning and self.constrained:
            raise ValueError("a model that reasons must write freely. Remove `constrained: true`")
        return self
