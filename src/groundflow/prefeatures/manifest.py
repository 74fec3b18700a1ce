"""The list of an experiment's shards."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from groundflow.config.training import TrainedExperiment
from groundflow.data.jsonl import write_json
from groundflow.prefeatures.pool import BUDGET, block_of, read_shard_list, write_shard_list


class ListedShard(msgspec.Struct, frozen=True):
    path: str
    """Relative to the store."""
    block: str
    sha256: str


class Manifest(msgspec.Struct, frozen=True):
    version: int
    backbone: str
    revision: str
    cut: str | int
    max_pixels: int | None
    """None where nothing is stored."""
    shards: list[ListedShard]


def write_manifest(experiment: TrainedExperiment, revision: str, folders: Sequence[Path], out: Path) -> None:
    shards = sorted({path for folder in folders for path in read_shard_list(Path(), folder)})
    budget = msgspec.json.decode((folders[0] / BUDGET).read_bytes()) if folders else None
    listed = [ListedShard(path.as_posix(), block_of(path), path.stem) for path in shards]
    write_json(out / "manifest.json", Manifest(1, experiment.backbone, revision, experiment.freeze, budget, listed))
    write_shard_list(Path(), shards, out)


def read_manifest(folder: Path) -> Manifest:
    return msgspec.json.decode((folder / "manifest.json").read_bytes(), type=Manifest)
