"""A pack of records, loaded as far as the frozen part of the backbone has been stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from PIL import Image
from torch import Tensor

from groundflow.backbones.grid import Pixels, Vision
from groundflow.config.training import TrainedExperiment
from groundflow.data.sources import SourceFiles
from groundflow.prefeatures.fields import states_entering_block, stored_final, stored_vision
from groundflow.prefeatures.reader import Prefeatures
from groundflow.prefeatures.schema import language_id
from groundflow.seg2click.dialogue import Dialogue
from groundflow.training.objectives import Objective, objective_of
from groundflow.training.schedule import Draw, Pack, Size
from groundflow.training.selected import Selection
from groundflow.training.views import View, view_of


@dataclass
class LoadedRecord:
    dialogue: Dialogue
    targets: Sequence[Any]
    screenshot: Pixels | Vision
    language: tuple[Tensor, ...] = ()
    """The states that enter the first trained block; or what `read_dialogues` gives."""


@dataclass
class Batch:
    records: list[LoadedRecord]
    weight: float
    last: bool


@dataclass(frozen=True)
class BatchLoader:
    objective: Objective
    selection: Selection
    images: Sequence[Path]
    """Each source's folder."""
    prefeatures: Prefeatures

    @classmethod
    def of(
        cls,
        experiment: TrainedExperiment,
        backbone: Path,
        selection: Path,
        sources: Sequence[SourceFiles] = (),
        shards: Sequence[Path] = (),
        weights: Sequence[float] = (),
    ) -> Self:
        images = [source.images for source in sources]
        return cls(objective_of(experiment, backbone), Selection(selection, weights), images, Prefeatures(shards))

    def __call__(self, pack: Pack) -> Batch:
        return Batch([self.record(draw) for draw in pack.draws], pack.weight, pack.last)

    def view(self, draw: Draw) -> View:
        return view_of(self.selection.records[draw.record].sample, draw.view, self.objective.experiment.augment)

    def image(self, draw: Draw) -> Image.Image:
        return self.view(draw).image(self.images[self.selection.records[draw.record].source])

    def size(self, draw: Draw) -> Size:
        if not (draw.view or self.objective.mean_over_queries):
            return Size(int(self.selection.tokens[draw.record]), 1)
        dialogue = self.objective.dialogue(self.view(draw).sample)
        return Size(len(dialogue.prompt), len(dialogue.queries) if self.objective.mean_over_queries else 1)

    def record(self, draw: Draw) -> LoadedRecord:
        experiment, sample = self.objective.experiment, self.view(draw).sample
        dialogue = self.objective.dialogue(sample)
        targets = self.objective.targets(sample, dialogue)
        if not experiment.stores_vision:
            return LoadedRecord(dialogue, targets, self.objective.processor.pixels(self.image(draw)))
        vision = stored_vision(self.prefeatures[sample.sha256])
        if not experiment.stores_language:
            return LoadedRecord(dialogue, targets, vision)
        fields = self.prefeatures[language_id(sample.sha256, dialogue)]
        if experiment.freeze == "all":
            return LoadedRecord(dialogue, targets, Vision(vision.features), stored_final(fields))
        return LoadedRecord(dialogue, targets, vision, (states_entering_block(fields, dialogue),))
