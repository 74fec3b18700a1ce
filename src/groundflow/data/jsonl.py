"""Our own JSON and JSONL files, and the GUIAIDX1 index of a JSONL's lines."""

import mmap
import struct
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from groundflow.errors import UserError

MAGIC = b"GUIAIDX1"
HEADER = struct.Struct("<8sQQ")
BLOCK = 1 << 18


def write_json(path: Path, value: object) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")


def write_jsonl(path: Path, items: Iterable[object]) -> None:
    with path.open("wb") as file:
        file.writelines(msgspec.json.encode(item) + b"\n" for item in items)


def iter_jsonl[T](path: Path, type: type[T]) -> Iterator[T]:
    with path.open("rb") as file:
        yield from map(msgspec.json.Decoder(type).decode, file)


def read_jsonl[T](path: Path, type: type[T]) -> list[T]:
    return list(iter_jsonl(path, type))


def index_path(path: Path) -> Path:
    return path.with_name(path.name + ".idx")


def line_starts(path: Path) -> NDArray[np.uint64]:
    starts = [np.zeros(1, np.int64)]
    size = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(BLOCK):
            starts.append(np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + size + 1)
            size += len(block)
    offsets = np.concatenate(starts)
    return offsets[offsets < size].astype("<u8")


def write_index(path: Path, index: Path | None = None) -> int:
    """Writes the index, by default beside the file, and returns the number of lines."""
    offsets = line_starts(path)
    (index or index_path(path)).write_bytes(HEADER.pack(MAGIC, len(offsets), path.stat().st_size) + offsets.tobytes())
    return len(offsets)


class IndexedJsonl[T]:
    """Fetches a line by number in constant time. Memory maps have no file position, so forks can share them."""

    def __init__(self, path: Path, type: type[T], index: Path | None = None) -> None:
        self.path, self.type, self.index = path, type, index or index_path(path)
        with self.index.open("rb") as file:
            magic, self._count, self._size = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size))
        if magic != MAGIC:
            raise self._unsound("it does not start with GUIAIDX1")
        if self.index.stat().st_size != HEADER.size + 8 * self._count:
            raise self._unsound(f"it does not hold {self._count:,} offsets")
        if self._size != path.stat().st_size:
            raise self._unsound("it was made for a file of another size")

    def check(self) -> None:
        """Reads the whole file, and compares every offset."""
        if not np.array_equal(self._offsets, line_starts(self.path)):
            raise self._unsound("its offsets are not the starts of the lines")

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: int) -> T:
        number = range(self._count)[number]
        end = self._offsets[number + 1] if number + 1 < self._count else self._size
        return msgspec.json.decode(self._data[self._offsets[number] : end], type=self.type)

    def __iter__(self) -> Iterator[T]:
        return iter_jsonl(self.path, self.type)

    def __reduce__(self) -> tuple[Any, ...]:
        return IndexedJsonl, (self.path, self.type, self.index)

    @cached_property
    def _offsets(self) -> NDArray[np.uint64]:
        return np.frombuffer(_map(self.index), "<u8", offset=HEADER.size)

    @cached_property
    def _data(self) -> mmap.mmap:
        return _map(self.path)

    def _unsound(self, cause: str) -> UserError:
        return UserError(f"{self.index} is not a sound index of {self.path}: {cause}. Run `groundflow verify`.")


def _map(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
