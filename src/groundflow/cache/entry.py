"""One place in the store. A job builds in `<key>.partial`, which one rename turns into `<key>`."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from groundflow.cache.attempts import Attempts
from groundflow.cache.digests import Stamp, sha256_file, stamp
from groundflow.cache.files import make_read_only, sync, write_atomically
from groundflow.cache.record import RECORD, Origin, RunRecord, read_record

BLOBS = "blobs.json"
"""Lists the files that a result shares with others, and so keeps outside its folder."""
ORIGIN = ".origin.json"
MODEL_CARD = "README.md"


@dataclass(frozen=True)
class Entry:
    path: Path
    """`<store>/<stage>/<key>`"""

    @property
    def partial(self) -> Path:
        return self._beside(".partial")

    @property
    def attempts(self) -> Attempts:
        return Attempts(self._beside(".attempts"))

    @property
    def origin_file(self) -> Path:
        """Describes unfinished work; or a finished result that was accepted under other code than made it."""
        return self._beside(ORIGIN)

    @cached_property
    def record(self) -> RunRecord | None:
        """None until the result is finished."""
        with suppress(OSError, ValueError):
            return read_record(self.path)
        return None

    @cached_property
    def origin(self) -> Origin | None:
        with suppress(OSError, ValueError):
            origin = msgspec.json.decode(self.origin_file.read_bytes(), type=Origin)
            if origin.outputs or not (self.record and self.record.outputs):
                return origin
        return self.record

    @property
    def seconds(self) -> float:
        """Times the number of GPUs, where there were any."""
        cost = msgspec.structs.asdict(self.record) if self.record else self.attempts.summary()
        return max(cost["seconds"], cost["gpu_seconds"])

    @property
    def files(self) -> dict[Path, str]:
        """The sha256 of each file in a finished result's folder."""
        return {self.path / name: digest for name, digest in self.origin.outputs.items()} if self.origin else {}

    @property
    def blobs(self) -> dict[Path, str]:
        with suppress(OSError, ValueError):
            listed = json.loads((self.path / BLOBS).read_bytes())
            return {self.path.parents[1] / name: digest for name, digest in listed.items()}
        return {}

    @cached_property
    def damage(self) -> dict[Path, str]:
        """What is wrong with each file that is not as it was stored. Only files that were written to are read."""
        before, after = self._stamps(), {}
        found, blobs = {}, self.blobs
        for file, digest in (self.files | blobs).items():
            try:
                now = after[file.name if file in blobs else str(file)] = stamp(file)
            except FileNotFoundError:
                found[file] = "is missing"
                continue
            # Shared files can be terabytes, which a copied project should not have to read again.
            same = before.get(file.name, now)[:2] == now[:2] if file in blobs else before.get(str(file)) == now
            if not same and sha256_file(file) != digest:
                found[file] = "has changed"
        if not found and after != before:
            self._remember(after)
        return found

    def describe(self, origin: Origin) -> None:
        write_atomically(self.origin_file, _json(origin))

    def commit(self, record: RunRecord) -> None:
        (self.partial / RECORD).unlink(missing_ok=True)
        (self.partial / RECORD).write_bytes(_json(record))
        sync(self.partial / RECORD)
        if self.path.exists():  # A purge of the disk took its record, and left the rest.
            self.path.rename(aside_name(self.path))
        self.partial.rename(self.path)
        self.origin_file.unlink(missing_ok=True)
        self.attempts.remove()
        Entry(self.path).protect()

    def protect(self, *, touch: bool = False) -> None:
        """Make an intact result read-only. Users' rules rerun by the times of its files, which `touch` renews."""
        with suppress(PermissionError):  # It is a colleague's.
            for file in [*self.files, self.path / RECORD, *self.blobs]:
                make_read_only(file)
            for file in [*self.files, self.path] if touch else ():
                file.touch()
        self._remember({str(file): stamp(file) for file in self.files} | {b.name: stamp(b) for b in self.blobs})

    def set_aside(self) -> "Entry":
        """Take it out of use without deleting it. `groundflow gc` lists it from then on."""
        aside = Entry(aside_name(self.path))
        for mine, its in zip(self.parts(), aside.parts(), strict=True):
            with suppress(FileNotFoundError):
                mine.rename(its)
        return aside

    def parts(self) -> Iterator[Path]:
        yield from (self.path, self.partial, self.attempts.folder, self.origin_file)

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(self.path.name + suffix)

    @property
    def _memo(self) -> Path:
        return self.path.parents[1] / "memo" / "stamps" / self.path.name

    def _stamps(self) -> dict[str, Stamp]:
        with suppress(OSError, ValueError):
            return msgspec.json.decode(self._memo.read_bytes(), type=dict[str, Stamp])
        return {}

    def _remember(self, stamps: dict[str, Stamp]) -> None:
        with suppress(OSError):  # Anyone may look at a project.
            write_atomically(self._memo, msgspec.json.encode(stamps))


def aside_name(path: Path) -> Path:
    return path.with_name(f"{path.name}.aside-{time.time_ns()}")


def seal(folder: Path) -> dict[str, str]:
    """The sha256 of each of a result's files, once it is safely on the disk. A model's card is the user's to edit."""
    files = [
        file for file in folder.rglob("*") if file.is_file() and file not in (folder / RECORD, folder / MODEL_CARD)
    ]
    with ThreadPoolExecutor() as pool:
        digests = pool.map(_sync_and_hash, files)
    return dict(sorted(zip((file.relative_to(folder).as_posix() for file in files), digests, strict=True)))


def _sync_and_hash(path: Path) -> str:
    sync(path)
    return sha256_file(path)


def _json(value: Origin) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
