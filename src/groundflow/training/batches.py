"""A pack of records, loaded as far as the frozen part of the backbone has been stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from groundflow.backbones.grid import Pixels, Vision
from groundflow.data.images import open_image
from groundflow.data.samples import Box
from groundflow.prefeatures.reader import Prefeatures
from groundflow.prefeatures.recipe import Recipe
from groundflow.prefeatures.schema import language_id, states_entering_block, stored_vision
from groundflow.prefeatures.selection import Selection
from groundflow.seg2click.dialogue import Dialogue
from groundflow.training.schedule import Pack


@dataclass
class Record:
    dialogue: Dialogue
    boxes: list[Box]
    screenshot: Pixels | Vision
    language: tuple[Tensor, ...] = ()
    """The states that enter the first trained block; or the final image states, and the queries."""


@dataclass
class Batch:
    records: list[Record]
    weight: float
    last: bool


@dataclass(frozen=True)
class BatchLoader:
    recipe: Recipe
    selection: Selection
    images: Sequence[Path]
    """Each source's folder."""
    prefeatures: Prefeatures

    def __call__(self, pack: Pack) -> Batch:
        return Batch([self.record(number) for number in pack.records], pack.weight, pack.last)

    def record(self, number: int) -> Record:
        experiment, selected = self.recipe.experiment, self.selection.records[number]
        sample, dialogue = selected.sample, self.recipe.dialogue(selected.sample)
        if not experiment.stores_vision:
            image = open_image(self.images[selected.source] / sample.image, sample.sha256)
            return Record(dialogue, sample.boxes, self.recipe.processor.pixels(image))
        vision = stored_vision(self.prefeatures[sample.sha256])
        if not experiment.stores_language:
            return Record(dialogue, sample.boxes, vision)
        fields = self.prefeatures[language_id(sample.sha256, dialogue)]
        if experiment.freeze == "all":
            return Record(dialogue, sample.boxes, Vision(vision.features), (fields["features"], fields["queries"]))
        return Record(dialogue, sample.boxes, vision, (states_entering_block(fields, dialogue),))
