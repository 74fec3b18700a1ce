"""What a model learns to answer with. The loop knows packs, steps and saving, and leaves the rest to an objective."""

from pathlib import Path

from groundflow.backbones.processor import load_processor
from groundflow.config.training import TrainedExperiment
from groundflow.training.objectives.base import Objective
from groundflow.training.objectives.coordinates import CoordinatesObjective
from groundflow.training.objectives.mask import MaskObjective

OBJECTIVES: dict[str, type[Objective]] = {"mask": MaskObjective, "coordinates": CoordinatesObjective}


def objective_of(experiment: TrainedExperiment, backbone: Path) -> Objective:
    return OBJECTIVES[experiment.objective](experiment, load_processor(backbone, max_pixels=experiment.max_pixels))
