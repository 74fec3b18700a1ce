"""Checking the store, and finding what in it nothing needs."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from groundflow.cache import store
from groundflow.cache.digests import sha256_file
from groundflow.cache.record import RECORD, read_record
from groundflow.errors import UserError


class Fault(NamedTuple):
    file: Path
    what: str
    holder: Path
    """The entry or shared file that has to be made again."""


def require_store() -> None:
    if not store.STORE.is_dir():
        raise UserError(f"There is no {store.STORE}/ in {Path.cwd()}. Name the working folder with --directory.")


def entries() -> list[Path]:
    return [path for path in _stage_contents() if not path.suffix]


def faults() -> list[Fault]:
    """Read every byte of the store, and compare it with the run records."""
    found: list[Fault] = []
    expected: dict[Path, tuple[str, Path]] = {}
    for entry in entries():
        try:
            outputs = read_record(entry).outputs
            expected |= {blob: (digest, blob) for blob, digest in store.blobs_of(entry).items()}
        except (OSError, ValueError):
            found.append(Fault(entry, f"its {RECORD} or {store.BLOBS} cannot be read", entry))
            continue
        expected |= {entry / name: (digest, entry) for name, digest in outputs.items()}
        found += [Fault(file, "was added", entry) for file in store.files_of(entry) if file not in expected]
    with ThreadPoolExecutor() as pool:
        digests = tqdm(pool.map(_digest, expected), "Hashing", len(expected), unit="file", disable=None)
        for (file, (wanted, holder)), digest in zip(expected.items(), digests, strict=True):
            if digest != wanted:
                found.append(Fault(file, "has changed" if digest else "is missing or unreadable", holder))
    return found


def garbage() -> list[Path]:
    """Entries, unfinished work and shared files that nothing under `results/` leads to."""
    linked = {entry for path in store.RESULTS.rglob("*") if path.is_symlink() and (entry := store.linked_entry(path))}
    blobs = {blob for entry in linked for blob in store.blobs_of(entry)}
    unlinked = [path for path in _stage_contents() if path not in linked]
    return unlinked + sorted(
        path for path in store.FEATURES.glob("*/*") if path not in blobs and path.suffix != ".lock"
    )


def size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def delete(path: Path) -> None:
    if path.is_dir():
        # Renamed first, so that a kill cannot leave half an entry under its key.
        shutil.rmtree(store.set_aside(path))
    else:
        path.unlink()


def forget(links: list[Path]) -> list[Path]:
    """Set aside the results that the links lead to, so that the next run makes them again."""
    paths = []
    for link in links:
        if not (entry := store.linked_entry(link)):
            raise UserError(f"{link} is no link to a stored result. Name one under {store.RESULTS}/.")
        paths += [*store.blobs_of(entry), entry]
    return [store.set_aside(path) for path in paths if path.exists()]


def refuse_during_a_run() -> None:
    """A run unlinks the results that it is about to link again, and they would look unwanted."""
    if any(Path(".snakemake", "locks").glob("*.lock")) or any(
        map(store.is_being_built, store.STORE.glob("*/*.partial"))
    ):
        raise UserError("A run is in progress here. Wait for it; or if it was killed, run `snakemake --unlock`.")


def _stage_contents() -> list[Path]:
    folders = [path for path in store.STORE.glob("*/*") if path.is_dir()]
    return sorted(path for path in folders if path.parent not in (store.MEMO, store.FEATURES))


def _digest(file: Path) -> str | None:
    try:
        return sha256_file(file)
    except OSError:
        return None
