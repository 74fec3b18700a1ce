"""sha256 of files and values, and how to tell without reading a file that it has not changed."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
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


def listing_digest(folder: Path, skip: Iterable[Path] = ()) -> str:
    """Changes when any file beneath `folder` does, and reads none of them. Follows links, but never round a loop."""
    digest = hashlib.sha256()
    pending, seen = [folder], {os.path.realpath(path) for path in skip}
    while pending:
        current = pending.pop()
        if (real := os.path.realpath(current)) not in seen and os.access(current, os.R_OK) and current.is_dir():
            seen.add(real)
            files, folders = _list(current)
            digest.update(os.fsencode("\0".join([str(current.relative_to(folder)), *files, ""])))
            pending += [current / name for name in folders]
    return digest.hexdigest()


def _list(folder: Path) -> tuple[list[str], list[str]]:
    files, folders = [], []
    # Through a descriptor, each stat looks up one name and not a whole path.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        for entry in os.scandir(descriptor):
            if entry.is_symlink() and not os.access(entry.name, os.F_OK, dir_fd=descriptor):
                continue  # It leads nowhere, or round a loop.
            if entry.is_file():
                seen = entry.stat()
                files.append(f"{entry.name}/{seen.st_size}/{seen.st_mtime_ns}/{seen.st_ctime_ns}/{seen.st_ino}")
            elif entry.is_dir():
                folders.append(entry.name)
    finally:
        os.close(descriptor)
    return sorted(files), sorted(folders)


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
