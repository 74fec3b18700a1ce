"""A pack of records, loaded as far as the frozen part of the backbone has been stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from groundflow.backbones.grid import Pixels, Vision
from groundflow.data.images import open_image
from groundflow.prefeatures.reader import Prefeatures
from groundflow.prefeatures.schema import language_id, states_entering_block, stored_vision
from groundflow.seg2click.dialogue import Dialogue
from groundflow.training.objectives import Objective
from groundflow.training.schedule import Pack
from groundflow.training.selection import Selection


@dataclass
class LoadedRecord:
    dialogue: Dialogue
    targets: Sequence[Any]
    screenshot: Pixels | Vision
    language: tuple[Tensor, ...] = ()
    """The states that enter the first trained block; or the final image states, and the queries."""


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

    def __call__(self, pack: Pack) -> Batch:
        return Batch([self.record(number) for number in pack.records], pack.weight, pack.last)

    def record(self, number: int) -> LoadedRecord:
        experiment, selected = self.objective.experiment, self.selection.records[number]
        sample, dialogue = selected.sample, self.objective.dialogue(selected.sample)
        targets = self.objective.targets(sample, dialogue)
        if not experiment.stores_vision:
            image = open_image(self.images[selected.source] / sample.image, sample.sha256)
            return LoadedRecord(dialogue, targets, self.objective.processor.pixels(image))
        vision = stored_vision(self.prefeatures[sample.sha256])
        if not experiment.stores_language:
            return LoadedRecord(dialogue, targets, vision)
        fields = self.prefeatures[language_id(sample.sha256, dialogue)]
        if experiment.freeze == "all":
            return LoadedRecord(dialogue, targets, Vision(vision.features), (fields["features"], fields["queries"]))
        return LoadedRecord(dialogue, targets, vision, (states_entering_block(fields, dialogue),))
