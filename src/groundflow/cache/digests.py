"""sha256 of files and values, and how to tell without reading a file that it has not changed."""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from groundflow.cache.files import write_atomically
from groundflow.errors import UserError

Stamp = tuple[int, int, int, int]
"""Size, mtime, ctime and inode. No program can write to a file and keep its ctime."""

# Some file systems keep whole seconds, so a second write within one can leave the stamp as it was.
CLOCK_STEP_NS = 1_000_000_000


def stamp(path: str | Path) -> Stamp:
    status = os.stat(path)  # noqa: PTH116 (takes a plain string, which matters over a million files)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def is_settled(seen: Stamp) -> bool:
    """Whether any write from now on will change this stamp. Ask before reading the file."""
    return time.time_ns() - seen[2] > CLOCK_STEP_NS


def sha256_file(path: str | Path) -> str:
    with open(path, "rb") as file:  # noqa: PTH123
        return hashlib.file_digest(file, "sha256").hexdigest()


def sha256_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def read_unchanged(path: Path, sha256: str) -> bytes:
    """The bytes of a file that an earlier stage verified."""
    with suppress(FileNotFoundError):
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() == sha256:
            return content
    raise UserError(f"{path} changed or vanished after it was verified. Run the workflow again.")


def walk(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """Every file beneath `folder`, in a fixed order, through links but never round a loop."""
    pending, seen = [os.fspath(folder)], set()
    while pending:
        current = pending.pop()
        if (real := os.path.realpath(current)) in seen:
            continue
        seen.add(real)
        with os.scandir(current) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            if entry.is_file():
                yield entry
            elif entry.is_dir():
                pending.append(entry.path)


def listing_digest(folder: Path) -> str:
    """Changes when any file beneath `folder` does, and reads none of them."""
    digest, start = hashlib.sha256(), len(os.fspath(folder))
    for entry in walk(folder) if folder.is_dir() else ():
        digest.update(os.fsencode(f"{entry.path[start:]}{stamp(entry.path)}"))
    return digest.hexdigest()


class Digests:
    """Remembers each file's sha256 by its stamp. One small file each, so that hosts share them without locks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def of(self, path: Path) -> str:
        memo = self.folder / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
        seen = stamp(path)
        with suppress(FileNotFoundError, ValueError):
            remembered, digest = json.loads(memo.read_bytes())
            if tuple(remembered) == seen:
                return digest
        settled = is_settled(seen)
        digest = sha256_file(path)
        if settled:
            write_atomically(memo, json.dumps([seen, digest]).encode())
        return digest
