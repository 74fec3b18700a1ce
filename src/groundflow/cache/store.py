"""Results by key. A job builds in `<stage>/<key>.partial`, which one rename turns into an entry that never changes."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import msgspec

from groundflow.cache.digests import Digests, sha256_file
from groundflow.cache.files import sibling, sync
from groundflow.cache.record import RECORD, RunRecord

# All relative to the working directory, so that a project can be moved.
STORE = Path("store")
RESULTS = Path("results")
LOGS = Path("logs")
MEMO = STORE / "memo"
"""What is remembered only to save time."""
BLOBS = "blobs.json"
FEATURES = STORE / "features"
"""Holds the files that `blobs.json` lists."""
DIGESTS = Digests(MEMO / "digests")


def entry_path(stage: str, key: str) -> Path:
    return STORE / stage / key


def partial_path(entry: Path) -> Path:
    return entry.with_suffix(".partial")


def blobs_of(entry: Path) -> dict[Path, str]:
    """The sha256 of each file that an entry shares with others, and so keeps outside its folder."""
    listed = json.loads((entry / BLOBS).read_bytes()) if (entry / BLOBS).exists() else {}
    return {STORE / path: digest for path, digest in listed.items()}


def is_whole(entry: Path) -> bool:
    return (entry / RECORD).exists() and all(blob.exists() for blob in blobs_of(entry))


def linked_entry(link: Path) -> Path | None:
    """The entry that a link under `results/` leads to or into."""
    target, store = link.resolve(), STORE.resolve()
    if link.exists() and target.is_relative_to(store) and len(parts := target.relative_to(store).parts) >= 2:
        return entry_path(*parts[:2])
    return None


def link(path: Path, target: Path) -> None:
    """Point `path` at `target`, without following `store/` itself, which may be a link to another disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = sibling(path)
    draft.symlink_to(os.path.relpath(target, path.parent.resolve()))
    draft.replace(path)


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold `<path>.lock`, which the system frees if this process dies. Without `wait`, may raise BlockingIOError."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("a") as file:
        fcntl.lockf(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def is_being_built(entry: Path) -> bool:
    if partial_path(entry).exists():
        try:
            with locked(entry, wait=False):
                pass
        except BlockingIOError:
            return True
    return False


def files_of(entry: Path) -> list[Path]:
    return [file for file in entry.rglob("*") if file.is_file() and file != entry / RECORD]


def set_aside(path: Path) -> Path:
    """Take an entry out of use without deleting it. `groundflow gc` lists it from then on."""
    return path.rename(path.with_name(f"{path.name}.aside-{time.time_ns()}"))


def seal(folder: Path) -> dict[str, str]:
    """The sha256 of each file, once it is safely on the disk."""
    files = files_of(folder)
    with ThreadPoolExecutor() as pool:
        digests = pool.map(_sync_and_hash, files)
    return dict(sorted(zip((file.relative_to(folder).as_posix() for file in files), digests, strict=True)))


def commit(entry: Path, record: RunRecord) -> None:
    path = partial_path(entry) / RECORD
    path.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")
    sync(path)
    partial_path(entry).rename(entry)


def _sync_and_hash(path: Path) -> str:
    sync(path)
    return sha256_file(path)
