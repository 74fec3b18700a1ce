"""Finding an entry among shards, and reading it by memory map."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from groundflow.errors import UserError
from groundflow.prefeatures.schema import HEADER_KEY, SCHEMA_VERSION, Header

if TYPE_CHECKING:
    from groundflow.prefeatures.fields import Fields


class Versioned(msgspec.Struct):
    version: int


class Shard:
    def __init__(self, path: Path, framework: str = "pt") -> None:
        try:
            self._file: Any = safe_open(path, framework)
            described = (self._file.metadata() or {}).get(HEADER_KEY, "{}")
            version = msgspec.json.decode(described, type=Versioned).version
            if version != SCHEMA_VERSION:
                raise UserError(f"Shard {path}, field version: schema {version} is unknown; this is {SCHEMA_VERSION}.")
            self.header = msgspec.json.decode(described, type=Header)
        except (OSError, SafetensorError, msgspec.DecodeError) as error:
            raise UserError(f"Shard {path}, field header: it cannot be read: {error}.") from error
        self._fields = defaultdict(list)
        for key in self._file.keys():  # noqa: SIM118 (not a dict)
            name, _, field = key.partition("/")
            self._fields[name].append(field)

    def fields(self, name: str) -> Fields:
        return {field: self._file.get_tensor(f"{name}/{field}") for field in self._fields[name]}


class Raw(NamedTuple):
    """A tensor without torch. NumPy has no BF16, so those values are their bits."""

    dtype: str
    values: NDArray[Any]


class RawShard(Shard):
    """safetensors checks the file, but gives BF16 only to torch. So this finds the bytes by the file's own table."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "numpy")
        content = np.memmap(path, mode="r")
        start = 8 + int.from_bytes(content[:8].tobytes(), "little")
        self._table, self._data = json.loads(content[8:start].tobytes()), np.asarray(content[start:])

    def raw_fields(self, name: str) -> dict[str, Raw]:
        return {field: self._raw(f"{name}/{field}") for field in self._fields[name]}

    def _raw(self, key: str) -> Raw:
        listed = self._table[key]
        if listed["dtype"] == "BF16":
            return Raw("bfloat16", self._data[slice(*listed["data_offsets"])].view("<u2").reshape(listed["shape"]))
        values = self._file.get_tensor(key)
        return Raw(values.dtype.name, values)


class Prefeatures:
    """The index is two arrays, which forked workers share without copying."""

    def __init__(self, shards: Iterable[Path]) -> None:
        self.shards = sorted(shards)
        names = [np.array(list(Shard(path).header.entries), dtype="S64") for path in self.shards]
        owners = np.repeat(np.arange(len(names)), [len(each) for each in names])
        self._names, first = np.unique(np.concatenate([np.empty(0, "S64"), *names]), return_index=True)
        self._owners = owners[first]

    def shard_of(self, name: str) -> Path | None:
        at = int(self._names.searchsorted(name.encode()))
        return self.shards[self._owners[at]] if at < len(self._names) and self._names[at] == name.encode() else None

    def __getitem__(self, name: str) -> Fields:
        path = self.shard_of(name)
        if path is None:
            raise UserError(f"No shard holds the prefeatures {name}. Run `groundflow verify`.")
        return _opened(path).fields(name)


_opened = lru_cache(maxsize=64)(Shard)
