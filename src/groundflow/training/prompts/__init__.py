"""Each objective's prompts. Selection and validation build them without torch."""

from pathlib import Path

from groundflow.backbones.processor import load_processor
from groundflow.config.training import TrainedExperiment
from groundflow.training.prompts.base import Prompts
from groundflow.training.prompts.coordinates import CoordinatesPrompts
from groundflow.training.prompts.mask import MaskPrompts

PROMPTS: dict[str, type[Prompts]] = {"mask": MaskPrompts, "coordinates": CoordinatesPrompts}


def prompts_of(experiment: TrainedExperiment, backbone: Path) -> Prompts:
    return PROMPTS[experiment.objective](experiment, load_processor(backbone, max_pixels=experiment.max_pixels))
