"""Checking every entry that an experiment will read, before it is given a GPU."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from groundflow.backbones.grid import Grid
from groundflow.cache.digests import sha256_file
from groundflow.data.jsonl import write_json
from groundflow.errors import UserError
from groundflow.prefeatures.checks import Shape, faults
from groundflow.prefeatures.manifest import ListedShard, read_manifest
from groundflow.prefeatures.reader import RawShard
from groundflow.prefeatures.schema import SCHEMA_VERSION


class Expected(NamedTuple):
    image: str
    grid: Grid
    shapes: dict[str, Shape]


Blocks = dict[str, dict[str, Expected]]


def validate_shards(expected: Blocks, manifest_folder: Path, store: Path, out: Path, threads: int) -> None:
    """The shards that have passed are listed in `out` as it goes, and a run after a kill does not read them again."""
    shards, log = read_manifest(manifest_folder).shards, out / ".passed"
    passed = set(log.read_text().split()) if log.exists() else set()
    seen: set[str] = set()
    workers = ThreadPoolExecutor(threads)
    try:
        checked = workers.map(partial(_check_shard, store, expected, passed), shards)
        with log.open("a", buffering=1) as file:
            for listed, names in zip(tqdm(shards, "Validating", unit="shard"), checked, strict=True):
                seen |= names
                file.write(f"{listed.sha256}\n")
    finally:
        workers.shutdown(cancel_futures=True)
    for block, entries in expected.items():
        for name in entries.keys() - seen:
            raise UserError(f"Screenshot {entries[name].image}, field features: no shard of block {block} holds it.")
    counts = {block: len(entries) for block, entries in expected.items()}
    result = {"version": 1, "valid": True, "schema_version": SCHEMA_VERSION, "shards": len(shards), "entries": counts}
    write_json(out / "validation.json", result)
    log.unlink()


def _check_shard(store: Path, expected: Blocks, passed: set[str], listed: ListedShard) -> set[str]:
    """The names of the expected entries in it. It may hold others, for other experiments."""
    path = store / listed.path
    shard = RawShard(path)
    block, entries = shard.header.block, shard.header.entries
    if block not in expected:
        raise UserError(f"Shard {path}, field block: {block} was not asked for, only {list(expected)}.")
    names = entries.keys() & expected[block].keys()
    if listed.sha256 in passed:
        return names
    for name in sorted(names):
        image, grid, shapes = expected[block][name]
        for field, fault in faults(entries[name], shard.raw_fields(name), grid, shapes):
            raise UserError(f"Shard {path}, screenshot {image} ({entries[name].screenshot}), field {field}: {fault}.")
    if sha256_file(path) != listed.sha256:
        raise UserError(f"Shard {path}, field sha256: its bytes have changed. Delete it, and run the workflow again.")
    return names
