"""Checking every entry that an experiment will read, before it is given a GPU."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from tqdm import tqdm

from groundflow.backbones.grid import Grid
from groundflow.cache.digests import sha256_file
from groundflow.config.training import TrainedExperiment
from groundflow.data.jsonl import write_json
from groundflow.errors import UserError
from groundflow.prefeatures.checks import faults
from groundflow.prefeatures.manifest import ListedShard, read_manifest
from groundflow.prefeatures.reader import Shard
from groundflow.prefeatures.recipe import Recipe
from groundflow.prefeatures.schema import SCHEMA_VERSION, VISION, language_block, language_id
from groundflow.prefeatures.selection import Selection


class Expected(NamedTuple):
    image: str
    grid: Grid
    rows: dict[str, int]


Blocks = dict[str, dict[str, Expected]]


def validate(
    experiment: TrainedExperiment, backbone: Path, selection: Path, manifest_folder: Path, store: Path, out: Path
) -> None:
    recipe, shards = Recipe.of(experiment, backbone), read_manifest(manifest_folder).shards
    expected = _expected(recipe, Selection(selection)) if experiment.stores_vision else {}
    seen: set[str] = set()
    workers = ThreadPoolExecutor(torch.get_num_threads())
    try:
        checked = workers.map(partial(_check_shard, store, expected, recipe.processor.hidden_size), shards)
        for names in tqdm(checked, "Validating", len(shards), unit="shard"):
            seen |= names
    finally:
        workers.shutdown(cancel_futures=True)
    for block, entries in expected.items():
        for name in entries.keys() - seen:
            raise UserError(f"Screenshot {entries[name].image}, field features: no shard of block {block} holds it.")
    counts = {block: len(entries) for block, entries in expected.items()}
    result = {"version": 1, "valid": True, "schema_version": SCHEMA_VERSION, "shards": len(shards), "entries": counts}
    write_json(out / "validation.json", result)


def _expected(recipe: Recipe, selection: Selection) -> Blocks:
    experiment = recipe.experiment
    per_token = ["features", *(f"deepstack.{n}" for n in range(recipe.processor.deepstack_levels))]
    vision, language = {}, {}
    for selected in selection.records:
        sample = selected.sample
        grid = recipe.processor.grid(sample.width, sample.height)
        vision[sample.sha256] = Expected(sample.image, grid, dict.fromkeys(per_token, grid.tokens))
        if experiment.stores_language:
            dialogue = recipe.dialogue(sample)
            whole = experiment.freeze == "all"
            rest = {"queries": len(dialogue.queries)} if whole else {"text": len(dialogue.prompt) - grid.tokens}
            name = language_id(sample.sha256, dialogue)
            language[name] = Expected(sample.image, grid, {"features": grid.tokens} | rest)
    return {VISION: vision} | ({language_block(experiment.freeze): language} if language else {})


def _check_shard(store: Path, expected: Blocks, hidden: int, listed: ListedShard) -> set[str]:
    """The names of the expected entries in it. It may hold others, for other experiments."""
    path = store / listed.path
    shard = Shard(path)
    block, entries = shard.header.block, shard.header.entries
    if block not in expected:
        raise UserError(f"Shard {path}, field block: {block} was not asked for, only {list(expected)}.")
    names = entries.keys() & expected[block].keys()
    for name in sorted(names):
        image, grid, rows = expected[block][name]
        for field, fault in faults(entries[name], shard.fields(name), grid, rows, hidden):
            raise UserError(f"Shard {path}, screenshot {image} ({entries[name].screenshot}), field {field}: {fault}.")
    if sha256_file(path) != listed.sha256:
        raise UserError(f"Shard {path}, field sha256: its bytes have changed. Delete it, and run the workflow again.")
    return names
