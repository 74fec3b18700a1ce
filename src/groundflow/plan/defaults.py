"""Fills in the defaults that depend on a model or on another setting, so that keys hold what will really be used."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from groundflow.backbones.registry import own_pixel_range, pixel_budget
from groundflow.config.base import ModelSettings, Section
from groundflow.config.generation import GeneratorExperiment
from groundflow.config.probing import ProberSettings
from groundflow.config.training import TrainedExperiment
from groundflow.errors import UserError


def resolved(section: Section, model: Path) -> Section:
    filled: dict[str, Any] = {}
    if isinstance(section, GeneratorExperiment | ProberSettings):
        with suppress(UserError):
            fewest, filled["max_pixels"] = own_pixel_range(model, None, section.max_pixels)
            filled |= {"min_pixels": section.min_pixels or fewest} if isinstance(section, GeneratorExperiment) else {}
    elif isinstance(section, ModelSettings):
        filled["max_pixels"] = section.max_pixels or default_pixels(model)
    if isinstance(section, TrainedExperiment):
        filled["queries"] = "independent" if section.independent_queries else "conversation"
        filled["augment"] = section.augment and section.augment.model_copy(update={"views": section.views})
    return section.model_copy(update=filled)


def default_pixels(model: Path) -> int | None:
    with suppress(UserError):  # Florence-2 has no budget, and what is no model at all is for the job to refuse.
        return pixel_budget(model, None)
    return None
