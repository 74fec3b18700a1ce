"""Extracting the prefeatures that rest on an experiment's records."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from groundflow.backbones.base import Backbone
from groundflow.backbones.grid import Pixels, Vision
from groundflow.config.training import Cut, TrainedExperiment
from groundflow.data.sources import SourceFiles
from groundflow.prefeatures import schema
from groundflow.prefeatures.extract import Extraction, Wanted, vision_extraction, wanted_vision
from groundflow.prefeatures.fields import Fields, block_fields, final_fields, stored_vision
from groundflow.prefeatures.pool import Pool, read_shard_list
from groundflow.seg2click.attention import read_dialogues
from groundflow.seg2click.dialogue import Dialogue
from groundflow.training.batches import BatchLoader
from groundflow.training.reads import draws_read


def extract_crops(
    experiment: TrainedExperiment,
    backbone: Path,
    sources: Sequence[SourceFiles],
    selection: Path,
    pool: Pool,
    shard: int,
    shards: int,
    out: Path,
    reads: Path | None = None,
) -> None:
    """The vision features of the crops that `augment` adds. They join those of whole screenshots, in their pool."""
    loader = BatchLoader.of(experiment, backbone, selection, sources)
    processor, draws = loader.objective.processor, draws_read(experiment, loader.selection, reads)
    crops = (wanted_vision(processor, loader.view(draw).sample, draw) for draw in draws if draw.view)
    extraction = vision_extraction(experiment, processor, partial(_load_crop, loader))
    extraction.run({crop.name: crop for crop in crops}, pool, shard, shards, out)


def extract_language(
    experiment: TrainedExperiment,
    backbone: Path,
    selection: Path,
    vision_folders: Sequence[Path],
    pool: Pool,
    shard: int,
    shards: int,
    out: Path,
    reads: Path | None = None,
) -> None:
    vision = sorted({path for folder in vision_folders for path in read_shard_list(pool.store, folder)})
    loader = BatchLoader.of(experiment, backbone, selection, shards=vision)
    objective, processor, cut, wanted = loader.objective, loader.objective.processor, experiment.freeze, {}
    for draw in draws_read(experiment, loader.selection, reads):
        sample = loader.view(draw).sample
        dialogue = objective.dialogue(sample)
        name, grid, tokens = schema.language_id(sample.sha256, dialogue), dialogue.grid, len(dialogue.prompt)
        rows = grid.tokens + len(dialogue.queries) if cut == "all" else tokens
        rows += len(dialogue.instructions) * grid.tokens * processor.attention_heads // processor.hidden_size
        wanted[name] = Wanted(name, sample.sha256, (sample.width, sample.height), grid, tokens, rows, draw)
    block, load, compute = schema.language_block(cut), partial(_load_record, loader), partial(_compute_language, cut)
    extraction = Extraction(
        block, experiment, processor, load, compute, objective.load_backbone, input_folder=vision[0].parent
    )
    extraction.run(wanted, pool, shard, shards, out)


def _load_crop(loader: BatchLoader, wanted: Wanted) -> Pixels:
    return loader.objective.processor.pixels(loader.image(wanted.origin))


def _load_record(loader: BatchLoader, wanted: Wanted) -> tuple[Dialogue, Vision]:
    dialogue = loader.objective.dialogue(loader.view(wanted.origin).sample)
    return dialogue, stored_vision(loader.prefeatures[wanted.screenshot])


def _compute_language(cut: Cut, backbone: Backbone, records: list[tuple[Dialogue, Vision]]) -> list[Fields]:
    dialogues, visions = zip(*records, strict=True)
    if not isinstance(cut, int):
        return [final_fields(*read) for read in read_dialogues(backbone, dialogues, visions)]
    states = backbone.language([each.prompt for each in dialogues], visions, stop=cut)
    return [block_fields(each, dialogue) for each, dialogue in zip(states, dialogues, strict=True)]
