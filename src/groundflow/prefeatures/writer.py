"""Appending entries to a pool, so that a kill loses a minute's work at most."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

import msgspec
from safetensors.torch import save_file

from groundflow.cache.digests import sha256_file
from groundflow.cache.files import sync
from groundflow.prefeatures.fields import Fields
from groundflow.prefeatures.schema import HEADER_KEY, SCHEMA_VERSION, Entry, Header

SHARD_BYTES = 1 << 29
SHARD_SECONDS = 60


def write_shard(draft: Path, header: Header, tensors: Fields) -> Path:
    draft.unlink(missing_ok=True)
    save_file(tensors, draft, metadata={HEADER_KEY: msgspec.json.encode(header).decode()})
    sync(draft)
    # safetensors lets only the owner read. The folder has what the user's umask allows.
    draft.chmod(draft.parent.stat().st_mode & 0o444)
    return draft.replace(draft.with_name(f"{sha256_file(draft)}.safetensors"))


class ShardWriter:
    """Writes one shard in the background while the next fills. `draft` is a name that no other writer has."""

    def __init__(self, draft: Path, block: str) -> None:
        self.draft, self.block = draft, block
        self._background = ThreadPoolExecutor(1)
        self._written: list[Future[Path]] = []
        self._start_shard()

    def add(self, name: str, entry: Entry, fields: Fields) -> None:
        self._entries[name] = entry
        self._tensors |= {f"{name}/{field}": tensor for field, tensor in fields.items()}
        self._bytes += sum(tensor.nbytes for tensor in fields.values())
        if self._bytes >= SHARD_BYTES or time.monotonic() - self._started >= SHARD_SECONDS:
            self._flush()

    @property
    def shards(self) -> list[Path]:
        return [shard.result() for shard in self._written]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._background:
            self._flush()

    def _start_shard(self) -> None:
        self._entries: dict[str, Entry] = {}
        self._tensors: Fields = {}
        self._bytes, self._started = 0, time.monotonic()

    def _flush(self) -> None:
        if self._written:
            self._written[-1].result()
        if self._entries:
            header = Header(SCHEMA_VERSION, self.block, self._entries)
            self._written.append(self._background.submit(write_shard, self.draft, header, self._tensors))
        self._start_shard()
