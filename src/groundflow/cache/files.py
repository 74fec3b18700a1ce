"""Writing a file so that a reader, or a run after a kill, never sees half of it."""

import os
import uuid
from pathlib import Path


def sibling(path: Path) -> Path:
    """A name beside `path` that no other process or host will choose."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}")


def sync(path: Path) -> None:
    """Before a rename: after a power cut, the new name could otherwise hold an empty file."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = sibling(path)
    draft.write_bytes(content)
    draft.replace(path)


def make_read_only(path: Path) -> None:
    """For all who may read its folder. safetensors, for one, writes files that only their owner can read."""
    path.chmod(0o400 | path.parent.stat().st_mode & 0o044)
