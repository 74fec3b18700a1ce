"""This rank's hits on the held-out records, and the targets that it tried."""

from collections.abc import Iterable

from torch import nn

from groundflow.grounders.base import Grounder
from groundflow.seg2click.dialogue import exchanges
from groundflow.training.batches import Batch, BatchLoader
from groundflow.training.objectives.base import is_hit
from groundflow.training.schedule import Draw


def count_by_head(model: nn.Module, batches: Iterable[Batch]) -> tuple[int, int]:
    """In packs, as training reads them."""
    model.eval()
    hits = targets = 0
    for batch in batches:
        found = int(model(batch))
        if batch.weight:
            hits, targets = hits + found, targets + sum(len(record.targets) for record in batch.records)
    return hits, targets


def count_by_grounder(grounder: Grounder, loader: BatchLoader, draws: Iterable[Draw]) -> tuple[int, int]:
    """As a benchmark asks them."""
    outcomes = []
    for draw in draws:
        image = loader.image(draw)
        instructions, _, boxes = zip(*exchanges(loader.view(draw).sample.turns), strict=True)
        clicks = grounder.ground(image, instructions)
        outcomes += [is_hit(click, box, image.size) for click, box in zip(clicks, boxes, strict=True)]
    return sum(outcomes), len(outcomes)
