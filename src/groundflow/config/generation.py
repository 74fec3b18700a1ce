"""Experiments in which a model writes its click as coordinates."""

import re
from typing import Annotated, Literal

from pydantic import Field, FiniteFloat, PositiveInt, field_validator

from groundflow.config.base import ModelSettings, Section, Unkeyed


class Guidance(Section):
    """Classifier-free guidance. Scales of 1 leave the model as it is."""

    scale: FiniteFloat = 1.0
    """Of the step from the answer with neither screenshot nor instruction to the answer with both."""
    image_scale: FiniteFloat | None = None
    """Of the step that the screenshot alone makes. By default `scale`."""
    text_scale: FiniteFloat | None = None
    """Of the further step that the instruction makes. By default `scale`."""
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
    """Of the draws."""


class GeneratorExperiment(ModelSettings):
    """Evaluates a model that writes coordinates, under a grammar that makes every answer a point on the screen."""

    generator: Annotated[str, Unkeyed]
    """A Hub name or a folder: any supported backbone, or Florence-2."""
    prompt: str | None = None
    """The question. `{instruction}` is filled in, and `{width}` and `{height}` with the largest coordinates.
    By default one that suits the model."""
    system_prompt: str | None = None
    """By default none. Not for Florence-2."""
    answer: str | None = None
    """The answer's form, such as `click({x}, {y})`. By default `{"point_2d": [{x}, {y}]}`. Not for Florence-2."""
    coordinates: Literal["thousandths", "resized-pixels", "pixels"] | None = None
    """What the numbers count. By default what the model's family was trained to write. Not for Florence-2."""
    max_phrase_tokens: int = Field(64, ge=0, le=1000)
    """Florence-2 writes a phrase before its box, and is made to begin the box after this many tokens."""
    guidance: Guidance = Guidance()
    """By default none."""
    sampling: Sampling | None = None
    """By default the likeliest token is taken."""
    compile: Annotated[bool, Unkeyed] = True
    """On a GPU, compile Florence-2's decoding step with torch.compile."""

    @field_validator("prompt")
    @classmethod
    def _asks_the_instruction(cls, prompt: str | None) -> str | None:
        if prompt is not None and "{instruction}" not in prompt:
            raise ValueError("must contain {instruction}, or the model would never see it")
        return prompt

    @field_validator("answer")
    @classmethod
    def _holds_two_numbers(cls, answer: str | None) -> str | None:
        if answer is None:
            return None
        if re.findall(r"\{[xy]\}", answer) != ["{x}", "{y}"]:
            raise ValueError("must contain {x} and then {y}, once each, as in 'click({x}, {y})'")
        if re.search(r"\{x\}\{y\}|\d\{[xy]\}|\{[xy]\}\d", answer):
            raise ValueError("{x} and {y} must not touch each other or a digit, or the numbers could not be told apart")
        return answer
