"""The half of an objective that needs no model."""

from abc import ABC, abstractmethod

from groundflow.backbones.processor import Processor
from groundflow.config.training import TrainedExperiment
from groundflow.data.samples import Sample
from groundflow.errors import UserError
from groundflow.seg2click.dialogue import Dialogue


class Prompts(ABC):
    system_prompt: str | None = None

    def __init__(self, experiment: TrainedExperiment, processor: Processor) -> None:
        if isinstance(experiment.freeze, int) and experiment.freeze >= processor.blocks:
            raise UserError(
                f"freeze: {experiment.freeze} is past the last block of {experiment.backbone}, which is "
                f"{processor.blocks - 1}. To train the decoder alone, use freeze: all."
            )
        self.experiment, self.processor = experiment, processor

    @abstractmethod
    def dialogue(self, sample: Sample) -> Dialogue: ...
