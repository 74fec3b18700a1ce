"""Experiments in which a model writes its click as coordinates."""

from typing import Annotated, Self

from pydantic import Field, FiniteFloat, PositiveInt, model_validator

from groundflow.config.answers import AnswerSettings
from groundflow.config.base import MIN_PIXELS, ModelSettings, Section, Unkeyed


class Guidance(Section):
    """Classifier-free guidance. Scales of 1 leave the model as it is."""

    scale: FiniteFloat = 1.0
    """Classifier-free guidance scale; 1 turns it off."""
    image_scale: FiniteFloat | None = None
    """Guidance scale for the screenshot. By default `scale`."""
    text_scale: FiniteFloat | None = None
    """Guidance scale for the instruction. By default `scale`."""
    batched: bool = True
    """Run the conditions in one doubled or tripled batch. `false` gives each a cached forward pass of its own."""


class Sampling(Section):
    """Draws each token at random. A question's draws depend only on the seed, the screenshot and the instruction."""

    temperature: FiniteFloat = Field(1.0, ge=0.001)
    """Logits are divided by this."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Keep the likeliest tokens that together hold this much probability, and renormalise."""
    min_tokens: PositiveInt = 1
    """Keep at least this many tokens, whatever `top_p` says."""
    seed: int = 42
    """Seed of the draws."""


class GeneratorExperiment(ModelSettings, AnswerSettings):
    """Evaluates a local model that writes coordinates. Of the settings for question and answer, Florence-2 takes only
    `prompt`."""

    generator: Annotated[str, Unkeyed]
    """A Hub name or a folder: any supported backbone, an adapter for one, or Florence-2."""
    max_pixels: int | None = Field(None, ge=MIN_PIXELS)
    """Pixel budget of a screenshot. By default that of the model's own processor."""
    constrained: bool | None = None
    """Allow only answers in the form, so that each one parses. `false` lets the model write freely, as presets do.
    By default `true`, unless it reasons."""
    max_phrase_tokens: int = Field(64, ge=0, le=1000)
    """Florence-2 writes a phrase before its box, and is made to begin the box after this many tokens."""
    guidance: Guidance = Guidance()
    """By default none."""
    sampling: Sampling | None = None
    """By default the likeliest token is taken."""
    compile: Annotated[bool, Unkeyed] = True
    """On a GPU, compile Florence-2's decoding step with torch.compile."""

    @model_validator(mode="after")
    def _reasons_freely(self) -> Self:
        if self.reasoning and self.constrained:
            raise ValueError("a model that reasons must write freely. Remove `constrained: true`")
        return self
