"""Where shards live. They are named by their sha256, never change, and serve every job that needs their entries."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from groundflow.cache.digests import sha256_value
from groundflow.cache.entry import BLOBS
from groundflow.cache.store import FEATURES
from groundflow.data.jsonl import write_json

BUDGET = "max_pixels.json"
SCREENSHOTS = "screenshots.json"
"""Lists the only screenshots that a run reads."""


@dataclass(frozen=True)
class Pool:
    store: Path
    key: str
    """Stands for the backbone's files and for the code that extracts."""

    def folder(self, block: str, settings: dict[str, Any]) -> Path:
        folder = self.store / FEATURES.name / f"{block}-{sha256_value([self.key, settings])}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder


def block_of(shard: Path) -> str:
    return shard.parent.name.rpartition("-")[0]


def write_shard_list(store: Path, shards: Iterable[Path], out: Path) -> None:
    write_json(out / BLOBS, {shard.relative_to(store).as_posix(): shard.stem for shard in sorted(shards)})


def read_shard_list(store: Path, folder: Path) -> list[Path]:
    return [store / name for name in json.loads((folder / BLOBS).read_bytes())]
