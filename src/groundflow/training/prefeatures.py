"""Which prefeatures an experiment reads: extracting those that depend on its prompts, and validating them all."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from groundflow.backbones.base import Backbone
from groundflow.backbones.grid import Vision
from groundflow.config.training import Cut, TrainedExperiment
from groundflow.prefeatures import schema
from groundflow.prefeatures.extract import Extraction, Wanted
from groundflow.prefeatures.pool import Pool, read_shard_list
from groundflow.prefeatures.reader import Prefeatures
from groundflow.prefeatures.schema import VISION, language_block, language_id
from groundflow.prefeatures.validate import Blocks, Expected, validate_shards
from groundflow.seg2click.dialogue import Dialogue
from groundflow.training.objectives import Objective, objective_of
from groundflow.training.selection import Selection


def extract_language(
    experiment: TrainedExperiment,
    backbone: Path,
    selection: Path,
    vision_folders: Sequence[Path],
    pool: Pool,
    shard: int,
    shards: int,
    out: Path,
) -> None:
    objective, records, cut = objective_of(experiment, backbone), Selection(selection), experiment.freeze
    wanted = {}
    for number, selected in enumerate(records.records):
        sample, dialogue = selected.sample, objective.dialogue(selected.sample)
        name, grid, tokens = schema.language_id(sample.sha256, dialogue), dialogue.grid, len(dialogue.prompt)
        rows = grid.tokens + len(dialogue.queries) if cut == "all" else tokens
        wanted[name] = Wanted(name, sample.sha256, (sample.width, sample.height), grid, tokens, rows, number)
    vision = Prefeatures({path for folder in vision_folders for path in read_shard_list(pool.store, folder)})
    load, compute = partial(_load_record, objective, records, vision), partial(_compute_language, cut)
    block, vision_pool = schema.language_block(cut), vision.shards[0].parent
    extraction = Extraction(block, experiment, objective.processor, load, compute, objective.load_backbone, vision_pool)
    extraction.run(wanted, pool, shard, shards, out)


def validate(
    experiment: TrainedExperiment, backbone: Path, selection: Path, manifest_folder: Path, store: Path, out: Path
) -> None:
    objective = objective_of(experiment, backbone)
    expected = _expected(objective, Selection(selection)) if experiment.stores_vision else {}
    validate_shards(expected, objective.processor.hidden_size, manifest_folder, store, out)


def _expected(objective: Objective, selection: Selection) -> Blocks:
    experiment = objective.experiment
    per_token = ["features", *(f"deepstack.{n}" for n in range(objective.processor.deepstack_levels))]
    vision, language = {}, {}
    for selected in selection.records:
        sample = selected.sample
        grid = objective.processor.grid(sample.width, sample.height)
        vision[sample.sha256] = Expected(sample.image, grid, dict.fromkeys(per_token, grid.tokens))
        if experiment.stores_language:
            dialogue = objective.dialogue(sample)
            whole = experiment.freeze == "all"
            rest = {"queries": len(dialogue.queries)} if whole else {"text": len(dialogue.prompt) - grid.tokens}
            name = language_id(sample.sha256, dialogue)
            language[name] = Expected(sample.image, grid, {"features": grid.tokens} | rest)
    return {VISION: vision} | ({language_block(experiment.freeze): language} if language else {})


def _load_record(
    objective: Objective, selection: Selection, vision: Prefeatures, wanted: Wanted
) -> tuple[Dialogue, Vision]:
    return objective.dialogue(selection.records[wanted.origin].sample), schema.stored_vision(vision[wanted.screenshot])


def _compute_language(cut: Cut, backbone: Backbone, records: list[tuple[Dialogue, Vision]]) -> list[schema.Fields]:
    dialogues, visions = zip(*records, strict=True)
    states = backbone.language([each.prompt for each in dialogues], visions, stop=cut if isinstance(cut, int) else None)
    return [schema.language_fields(each, dialogue, cut) for each, dialogue in zip(states, dialogues, strict=True)]
