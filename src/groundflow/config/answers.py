"""How a model that writes its click is asked, and how its answer is read: the same locally and at an endpoint."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt, field_validator, model_validator

from groundflow.config.base import MIN_PIXELS, Section, Unkeyed
from groundflow.config.preset import read_preset
from groundflow.errors import UserError

NUMBER = re.compile(r"\{([xy]\d?)\}")
"""The place of a number in an answer's form."""
# A preset serves both kinds of experiment, and each kind passes over the setting that only the other has.
ONE_KIND_ONLY = {"constrained", "size_multiple"}


class AnswerSettings(Section):
    preset: Annotated[str | None, Unkeyed] = None
    """The settings of a published model: `qwen2.5-vl`, `qwen3-vl`, `ui-tars-1.5`, `gta1`, `uground`, `os-atlas` or
    `showui`. It can also be the path of your own YAML file. Your other settings override it."""
    prompt: str | None = None
    """The question, with `{instruction}` in it. `{width}` and `{height}` stand for the largest coordinates. The
    screenshot comes first, unless `{image}` places it. The default question states the answer's form and range."""
    system_prompt: str | None = None
    """It can hold `{instruction}`, `{width}` and `{height}` too. By default the model's chat template decides."""
    answer: str | None = None
    """The form of the answer: a point such as `click({x}, {y})`, or a box such as `[{x0}, {y0}, {x1}, {y1}]`. A box is
    clicked at its centre. The default is `{"point_2d": [{x}, {y}]}`."""
    coordinates: Literal["thousandths", "fractions", "resized-pixels", "pixels"] | None = None
    """The unit of the answer's numbers. The default is the one that a `generator`'s family was trained to write, and
    `thousandths` for an `endpoint`."""
    refusal: str | None = None
    """What the model writes if the screen has no such element, such as `"[-1,-1]"`. That answer gives no click."""
    reasoning: bool = False
    """The model reasons before it answers, so the last point in its text counts instead of the first."""
    max_answer_tokens: PositiveInt | None = None
    """A freely written answer is cut off after this many tokens. The default is 256, or 4,096 with `reasoning`."""
    min_pixels: int | None = Field(None, ge=MIN_PIXELS)
    """A smaller screenshot is scaled up to this many pixels. By default the model's own processor decides."""

    @property
    def answer_tokens(self) -> int:
        return self.max_answer_tokens or (4096 if self.reasoning else 256)

    def check_supplied(self) -> None:
        """Refuse to ask a published model without the prompt that its preset leaves to the user."""
        for name, source in (read_preset(self.preset).needs if self.preset else {}).items():
            if getattr(self, name, None) is None:
                raise UserError(
                    f"The preset {self.preset} needs `{name}`, as any other wording changes the model's score. "
                    f"Add it to the experiment. Copy {source}."
                )

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(given.get("preset"), str)):
            return given
        preset = read_preset(given["preset"]).settings
        known = {*AnswerSettings.model_fields, "max_pixels", *ONE_KIND_ONLY} - {"preset"}
        if unknown := [key for key in preset if key not in known]:
            raise ValueError(f"a preset cannot set `{unknown[0]}`. It can set: {', '.join(sorted(known))}.")
        return {key: value for key, value in preset.items() if key in cls.model_fields} | given

    @model_validator(mode="after")
    def _asks_the_instruction(self) -> Any:
        if self.prompt is not None and "{instruction}" not in self.prompt + (self.system_prompt or ""):
            raise ValueError("`prompt` must contain {instruction}, or the model would never see it")
        if (self.prompt or "").count("{image}") > 1 or "{image}" in (self.system_prompt or ""):
            raise ValueError("{image} must be in `prompt`, and at most once")
        return self

    @field_validator("answer")
    @classmethod
    def _holds_a_point_or_a_box(cls, answer: str | None) -> str | None:
        if answer is None:
            return None
        if sorted(NUMBER.findall(answer)) not in (["x", "y"], ["x0", "x1", "y0", "y1"]):
            raise ValueError("must contain {x} and {y}, or {x0}, {y0}, {x1} and {y1}, once each, as in '({x}, {y})'")
        if re.search(r"[\d\0]\0|\0\d", NUMBER.sub("\0", answer)):
            raise ValueError("its numbers must not touch each other or a digit, or they could not be told apart")
        return answer

    @field_validator("refusal")
    @classmethod
    def _is_not_blank(cls, refusal: str | None) -> str | None:
        if refusal is not None and not refusal.strip():
            raise ValueError("must not be empty. Give the text by which the model refuses, or remove this setting")
        return refusal
