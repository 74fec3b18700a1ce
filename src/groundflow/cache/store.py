"""Results by key. A job builds in `<stage>/<key>.partial`, which one rename turns into an entry that never changes."""

import fcntl
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import msgspec

from groundflow.cache.digests import Digests, sha256_file, walk
from groundflow.cache.files import sibling
from groundflow.cache.record import RECORD, Record

# All relative to the working directory, so that a project can be moved.
STORE = Path("store")
RESULTS = Path("results")
LOGS = Path("logs")
MEMO = STORE / "memo"
"""What is remembered only to save time."""
DIGESTS = Digests(MEMO / "digests")


def entry_path(stage: str, key: str) -> Path:
    return STORE / stage / key


def partial_path(entry: Path) -> Path:
    return entry.with_suffix(".partial")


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


def seal(folder: Path) -> dict[str, str]:
    """The sha256 of each file, once it is safely on the disk."""
    files = [Path(file.path) for file in walk(folder) if Path(file.path) != folder / RECORD]
    with ThreadPoolExecutor() as pool:
        digests = pool.map(_sync_and_hash, files)
    return dict(sorted(zip((file.relative_to(folder).as_posix() for file in files), digests, strict=True)))


def commit(entry: Path, record: Record) -> None:
    path = partial_path(entry) / RECORD
    path.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")
    _sync_and_hash(path)
    partial_path(entry).rename(entry)


def _sync_and_hash(path: Path) -> str:
    with path.open("rb") as file:
        os.fsync(file.fileno())
    return sha256_file(path)
