"""What a model learns to answer with. The loop knows packs, steps and saving, and leaves the rest to an objective."""

from pathlib import Path

from groundflow.backbones.loading import load_processor
from groundflow.config.training import TrainedExperiment
from groundflow.errors import UserError
from groundflow.training.objectives.base import Objective
from groundflow.training.objectives.coordinates import CoordinatesObjective
from groundflow.training.objectives.mask import MaskObjective

OBJECTIVES: dict[str, type[Objective]] = {"mask": MaskObjective, "coordinates": CoordinatesObjective}


def objective_of(experiment: TrainedExperiment, backbone: Path) -> Objective:
    processor = load_processor(backbone, max_pixels=experiment.max_pixels)
    if isinstance(experiment.freeze, int) and experiment.freeze >= processor.blocks:
        raise UserError(
            f"freeze: {experiment.freeze} is past the last block of {experiment.backbone}, which is "
            f"{processor.blocks - 1}. To train the decoder alone, use freeze: all."
        )
    return OBJECTIVES[experiment.objective](experiment, processor)
