"""Checking the store, and deleting from it. Nothing is touched that groundflow cannot prove it made."""

import re
import shutil
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from groundflow.cache.digests import sha256_file
from groundflow.cache.entry import Entry, aside_name
from groundflow.cache.locks import is_locked
from groundflow.cache.record import RECORD
from groundflow.cache.store import FEATURES, Store
from groundflow.errors import UserError

_SHARD = re.compile(r"[\w-]+-[0-9a-f]{64}/[0-9a-f]{64}\.safetensors(\.aside-\d+)?")


class Fault(NamedTuple):
    file: Path
    what: str
    entry: Entry


def require_store(store: Store) -> None:
    if not store.folder.is_dir():
        raise UserError(f"There is no {store.folder}/ in {Path.cwd()}. Name the working folder with --directory.")


def finished(store: Store) -> list[Entry]:
    return [entry for entry in store.everything() if entry.record and not entry.path.suffix]


def faults(store: Store) -> list[Fault]:
    """Read every byte of the store, and compare it with the run records."""
    expected = {
        file: (digest, entry) for entry in finished(store) for file, digest in (entry.files | entry.blobs).items()
    }
    with ThreadPoolExecutor() as pool:
        digests = list(tqdm(pool.map(_digest, expected), "Hashing", len(expected), unit="file", disable=None))
    return [
        Fault(file, "has changed" if digest else "is missing or unreadable", entry)
        for (file, (wanted, entry)), digest in zip(expected.items(), digests, strict=True)
        if digest != wanted
    ]


def set_shards_aside(shards: Collection[Path]) -> list[Path]:
    return [shard.rename(aside_name(shard)) for shard in shards if shard.exists()]


def shards(store: Store) -> list[Path]:
    folder = store.root / FEATURES
    found = (path for path in folder.glob("*/*") if _SHARD.fullmatch(path.relative_to(folder).as_posix()))
    return sorted(path for path in found if not path.is_symlink() and not path.parent.is_symlink())


def size(entry: Entry) -> int:
    return sum(map(folder_size, entry.parts()))


def folder_size(folder: Path) -> int:
    return sum(file.lstat().st_size for file in folder.rglob("*") if file.is_file())


def delete(entry: Entry) -> Path | None:
    """Returns the folder, where it holds files that the user added."""
    aside = entry.set_aside()  # First, so that a kill cannot leave half a result under its key.
    for file in [*aside.files, aside.path / RECORD, aside.origin_file]:
        file.unlink(missing_ok=True)
    for folder in (aside.partial, aside.attempts.folder):
        shutil.rmtree(folder, ignore_errors=True)
    for folder in sorted([aside.path, *aside.path.rglob("*/")], reverse=True):
        with suppress(OSError):
            folder.rmdir()
    return aside.path if aside.path.exists() else None


def refuse_during_a_run(store: Store) -> None:
    if any(Path(".snakemake", "locks").glob("*.lock")) or any(is_locked(entry.path) for entry in store.everything()):
        raise UserError("A run is in progress here. Wait for it; or if it was killed, run `snakemake --unlock`.")


def _digest(file: Path) -> str | None:
    try:
        return sha256_file(file)
    except OSError:
        return None
