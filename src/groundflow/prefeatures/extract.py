"""Computing what the pool lacks of an experiment's prefeatures."""

import json
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from tqdm import tqdm

from groundflow.backbones.base import Backbone
from groundflow.backbones.devices import local_device, resolve_precision
from groundflow.backbones.grid import Grid, Pixels
from groundflow.backbones.loading import load_backbone
from groundflow.backbones.packing.prefetch import Prefetcher, pack
from groundflow.backbones.processor import Processor, load_processor
from groundflow.cache.files import write_atomically
from groundflow.cache.locks import locked
from groundflow.cache.record import note
from groundflow.config.base import ModelSettings, Precision
from groundflow.data.images import open_image
from groundflow.data.jsonl import iter_jsonl, write_json
from groundflow.data.samples import Sample
from groundflow.data.sources import SourceFiles
from groundflow.errors import UserError
from groundflow.prefeatures import schema
from groundflow.prefeatures.fields import Fields, describe, vision_fields
from groundflow.prefeatures.pool import BUDGET, SCREENSHOTS, Pool, write_shard_list
from groundflow.prefeatures.reader import Prefeatures
from groundflow.prefeatures.writer import ShardWriter

PACK_TOKENS = {"cuda": 8192, "cpu": 256}
PRECISION = "precision"
"""The file in which a pool folder names what all of its entries are computed in."""


class Wanted(NamedTuple):
    name: str
    screenshot: str
    size: tuple[int, int]
    grid: Grid
    tokens: int
    rows: int
    """How many vectors of the hidden size will be stored."""
    origin: Any
    """What `load` needs to find it, such as its image's path."""


@dataclass
class Extraction:
    """One block of one backbone: how an entry is loaded on the host, and how a pack of them is computed."""

    block: str
    settings: ModelSettings
    processor: Processor
    load: Callable[[Wanted], Any]
    compute: Callable[[Backbone, list[Any]], list[Fields]]
    load_backbone: Callable[[torch.device, Precision], Backbone]
    input_folder: Path | None = None
    """The pool folder of the features that this block is computed from."""

    def run(self, wanted: dict[str, Wanted], pool: Pool, shard: int, shards: int, out: Path) -> None:
        folder = pool.folder(self.block, {"pixels": self.processor.max_pixels, "precision": self.settings.precision})
        precision = self._precision(folder)
        mine = [each for each in wanted.values() if int(each.screenshot[:8], 16) % shards == shard]
        # Another experiment's job may want some of the same entries at this moment.
        with locked(folder / f".{shard}-of-{shards}"):
            stored = Prefeatures(folder.glob("*.safetensors"))
            used = {path for each in mine if (path := stored.shard_of(each.name))}
            missing = [each for each in mine if not stored.shard_of(each.name)]
            note("entries", {"computed": len(missing), "reused": len(mine) - len(missing)})
            if missing:
                rows = sum(each.rows for each in wanted.values() if not stored.shard_of(each.name))
                _check_space(folder, 2 * rows * self.processor.hidden_size)
                with ShardWriter(folder / f".{shard}-of-{shards}.draft", self.block) as writer:
                    computed = self._computed(missing, precision)
                    for each, fields in tqdm(computed, f"Extracting {self.block}", len(missing)):
                        writer.add(each.name, *describe(each.screenshot, each.size, each.grid, fields))
                used.update(writer.shards)
        write_shard_list(pool.store, used, out)
        write_json(out / BUDGET, self.processor.max_pixels)

    def _precision(self, folder: Path) -> Precision:
        """The first job in a folder settles what `auto` means there, so that jobs on other devices compute alike."""
        if self.settings.precision != "auto":
            return self.settings.precision
        file = folder / PRECISION
        with locked(file):
            if not file.exists():
                first = self._precision(self.input_folder) if self.input_folder else "auto"
                write_atomically(file, resolve_precision(first, local_device()).encode())
        return "bf16" if file.read_text().strip() == "bf16" else "fp32"

    @torch.no_grad()
    def _computed(self, missing: list[Wanted], precision: Precision) -> Iterator[tuple[Wanted, Fields]]:
        device = local_device()
        packs = list(pack(missing, lambda each: each.tokens, PACK_TOKENS[device.type]))
        with closing(Prefetcher(partial(_load_all, self.load), packs, device)) as loaded:
            backbone = self.load_backbone(device, precision)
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
    reads: Sequence[Path] = (),
) -> None:
    """`reads` has a folder for each run that these are for. Where each lists its screenshots, no others are wanted."""
    processor = load_processor(backbone, max_pixels=settings.max_pixels)
    lists = [folder / SCREENSHOTS for folder in reads]
    limited = lists and all(file.exists() for file in lists)
    only = {name for file in lists for name in json.loads(file.read_bytes())} if limited else None
    wanted = {}
    for source in sources:
        for sample in iter_jsonl(source.samples, Sample):
            if sample.sha256 not in wanted and (only is None or sample.sha256 in only):
                wanted[sample.sha256] = wanted_vision(processor, sample, source.images / sample.image)
    vision_extraction(settings, processor, partial(_load_pixels, processor)).run(wanted, pool, shard, shards, out)


def wanted_vision(processor: Processor, sample: Sample, origin: Any) -> Wanted:
    size = sample.width, sample.height
    grid = processor.grid(*size)
    rows = grid.tokens * (1 + processor.deepstack_levels)
    return Wanted(sample.sha256, sample.sha256, size, grid, grid.tokens, rows, origin)


def vision_extraction(settings: ModelSettings, processor: Processor, load: Callable[[Wanted], Pixels]) -> Extraction:
    def backbone(device: torch.device, precision: Precision) -> Backbone:
        return load_backbone(processor.folder, max_pixels=processor.max_pixels, precision=precision, device=device)

    return Extraction(schema.VISION, settings, processor, load, _compute_vision, backbone)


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


def _compute_vision(backbone: Backbone, screenshots: list[Pixels]) -> list[Fields]:
    return [vision_fields(vision) for vision in backbone.vision(screenshots)]
