"""Computing what the pool lacks of an experiment's prefeatures."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from filelock import FileLock
from tqdm import tqdm

from groundflow.backbones.base import Backbone
from groundflow.backbones.devices import local_device
from groundflow.backbones.grid import Grid, Pixels, Vision
from groundflow.backbones.loading import load_backbone, load_processor
from groundflow.backbones.packing.prefetch import Prefetcher, pack
from groundflow.backbones.processor import Processor
from groundflow.cache.record import note
from groundflow.config.base import ModelSettings
from groundflow.config.training import Cut, TrainedExperiment
from groundflow.data.images import open_image
from groundflow.data.jsonl import iter_jsonl, write_json
from groundflow.data.samples import Sample
from groundflow.data.sources import SourceFiles
from groundflow.errors import UserError
from groundflow.prefeatures import schema
from groundflow.prefeatures.pool import BUDGET, Pool, read_shard_list, write_shard_list
from groundflow.prefeatures.reader import Prefeatures
from groundflow.prefeatures.recipe import Recipe
from groundflow.prefeatures.selection import Selection
from groundflow.prefeatures.writer import ShardWriter
from groundflow.seg2click.dialogue import Dialogue
from groundflow.seg2click.pointers import add_pointer_tokens

PACK_TOKENS = {"cuda": 8192, "cpu": 256}


class Wanted(NamedTuple):
    name: str
    screenshot: str
    size: tuple[int, int]
    grid: Grid
    tokens: int
    rows: int
    """Of the hidden size, that will be stored."""
    origin: Any
    """Its image's path, or its record's number."""


@dataclass
class Extraction:
    """One block of one backbone: how an entry is loaded on the host, and how a pack of them is computed."""

    block: str
    settings: ModelSettings
    processor: Processor
    load: Callable[[Wanted], Any]
    compute: Callable[[Backbone, list[Any]], list[schema.Fields]]

    def run(self, wanted: dict[str, Wanted], pool: Pool, shard: int, shards: int, out: Path) -> None:
        folder = pool.folder(self.block, {"pixels": self.processor.max_pixels, "precision": self.settings.precision})
        mine = [each for each in wanted.values() if int(each.screenshot[:8], 16) % shards == shard]
        # Another experiment's job may want some of the same entries at this moment.
        with FileLock(folder / f".{shard}-of-{shards}.lock"):
            stored = Prefeatures(folder.glob("*.safetensors"))
            used = {path for each in mine if (path := stored.shard_of(each.name))}
            missing = [each for each in mine if not stored.shard_of(each.name)]
            note("entries", {"computed": len(missing), "reused": len(mine) - len(missing)})
            if missing:
                rows = sum(each.rows for each in wanted.values() if not stored.shard_of(each.name))
                _check_space(folder, 2 * rows * self.processor.hidden_size)
                with ShardWriter(folder / f".{shard}-of-{shards}.draft", self.block) as writer:
                    for each, fields in tqdm(self._computed(missing), f"Extracting {self.block}", len(missing)):
                        writer.add(each.name, *schema.describe(each.screenshot, each.size, each.grid, fields))
                used.update(writer.shards)
        write_shard_list(pool.store, used, out)
        write_json(out / BUDGET, self.processor.max_pixels)

    @torch.no_grad()
    def _computed(self, missing: list[Wanted]) -> Iterator[tuple[Wanted, schema.Fields]]:
        device, folder, settings = local_device(), self.processor.folder, self.settings
        packs = list(pack(missing, lambda each: each.tokens, PACK_TOKENS[device.type]))
        with closing(Prefetcher(partial(_load_all, self.load), packs, device)) as loaded:
            backbone = load_backbone(folder, max_pixels=settings.max_pixels, precision=settings.precision)
            if self.block != schema.VISION:
                add_pointer_tokens(backbone)
            started = time.perf_counter()
            for members, inputs in zip(packs, loaded, strict=True):
                yield from zip(members, self.compute(backbone, inputs), strict=True)
        seconds = time.perf_counter() - started
        note("time", {"working": seconds, "waiting for data": loaded.waited})


def extract_vision(
    settings: ModelSettings,
    backbone: Path,
    sources: Sequence[SourceFiles],
    pool: Pool,
    shard: int,
    shards: int,
    out: Path,
) -> None:
    processor = load_processor(backbone, max_pixels=settings.max_pixels)
    wanted = {}
    for source in sources:
        for sample in iter_jsonl(source.samples, Sample):
            if (name := sample.sha256) not in wanted:
                size = sample.width, sample.height
                grid = processor.grid(*size)
                rows = grid.tokens * (1 + processor.deepstack_levels)
                wanted[name] = Wanted(name, name, size, grid, grid.tokens, rows, source.images / sample.image)
    extraction = Extraction(schema.VISION, settings, processor, partial(_load_pixels, processor), _compute_vision)
    extraction.run(wanted, pool, shard, shards, out)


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
    recipe, records, cut = Recipe.of(experiment, backbone), Selection(selection), experiment.freeze
    wanted = {}
    for number, selected in enumerate(records.records):
        sample, dialogue = selected.sample, recipe.dialogue(selected.sample)
        name, grid, tokens = schema.language_id(sample.sha256, dialogue), dialogue.grid, len(dialogue.prompt)
        rows = grid.tokens + len(dialogue.queries) if cut == "all" else tokens
        wanted[name] = Wanted(name, sample.sha256, (sample.width, sample.height), grid, tokens, rows, number)
    vision = Prefeatures({path for folder in vision_folders for path in read_shard_list(pool.store, folder)})
    load, compute = partial(_load_record, recipe, records, vision), partial(_compute_language, cut)
    extraction = Extraction(schema.language_block(cut), experiment, recipe.processor, load, compute)
    extraction.run(wanted, pool, shard, shards, out)


def _check_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    statement = f"Prefeatures need {needed / 1e9:,.2f} GB more in {folder.parent}, which has {free / 1e9:,.2f} GB free."
    if needed > free:
        raise UserError(f"{statement} Free some space, lower max_pixels, or set `prefeatures: false`.")
    tqdm.write(statement)


def _load_all(load: Callable[[Wanted], Any], members: list[Wanted]) -> list[Any]:
    return [load(each) for each in members]


def _load_pixels(processor: Processor, wanted: Wanted) -> Pixels:
    return processor.pixels(open_image(wanted.origin, wanted.screenshot))


def _compute_vision(backbone: Backbone, screenshots: list[Pixels]) -> list[schema.Fields]:
    return [schema.vision_fields(vision) for vision in backbone.vision(screenshots)]


def _load_record(recipe: Recipe, selection: Selection, vision: Prefeatures, wanted: Wanted) -> tuple[Dialogue, Vision]:
    return recipe.dialogue(selection.records[wanted.origin].sample), schema.stored_vision(vision[wanted.screenshot])


def _compute_language(cut: Cut, backbone: Backbone, records: list[tuple[Dialogue, Vision]]) -> list[schema.Fields]:
    dialogues, visions = zip(*records, strict=True)
    states = backbone.language([each.prompt for each in dialogues], visions, stop=cut if isinstance(cut, int) else None)
    return [schema.language_fields(each, dialogue, cut) for each, dialogue in zip(states, dialogues, strict=True)]
