"""A project's stored results, and the links to them under `results/`."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from groundflow.cache.digests import Digests
from groundflow.cache.entry import Entry
from groundflow.cache.files import sibling
from groundflow.errors import UserError

# All relative, so that a project can be moved.
STORE = Path("store")
RESULTS = Path("results")
JOBS = RESULTS / "jobs"
LOGS = Path("logs")
MEMO = STORE / "memo"
"""What is remembered only to save time."""
FEATURES = STORE / "features"
"""Holds the files that results share."""

_ENTRY_NAME = re.compile(r"[0-9a-f]{64}(\.aside-\d+)?")


class Store:
    """Reads each record once, so all its answers are of one moment."""

    def __init__(self, root: Path = Path()) -> None:
        """`root` is the working directory, or a module's prefix."""
        self.root, self.folder = root, root / STORE
        self.digests = Digests(root / MEMO / "digests")
        self.entry = cache(lambda stage, name: Entry(self.folder / stage / name))
        self.entries = cache(self._entries)

    def _entries(self, stage: str, *, aside: bool = False) -> list[Entry]:
        """Finished or not, the newest last. A folder that merely has such a name is none of them."""
        names = {found[0] for path in (self.folder / stage).glob("*") if (found := _ENTRY_NAME.match(path.name))}
        entries = [self.entry(stage, name) for name in sorted(names) if aside or "." not in name]
        ours = [entry for entry in entries if _is_ours(entry)]
        return sorted(ours, key=lambda entry: entry.record.finished if entry.record else "unfinished")

    def everything(self) -> Iterator[Entry]:
        for stage in sorted(self.folder.glob("*/")):
            if stage.name not in (MEMO.name, FEATURES.name):
                yield from self.entries(stage.name, aside=True)

    def linked(self, link: Path) -> Entry | None:
        """The result that a link under `results/` leads to or into."""
        target, folder = link.resolve(), self.folder.resolve()
        if link.exists() and target.is_relative_to(folder) and len(parts := target.relative_to(folder).parts) >= 2:
            return entry if (entry := self.entry(*parts[:2])).record else None
        return None

    def links(self) -> list[Path]:
        """Those under `results/` that point into the store, whether or not their target is there."""
        links = [path for path in (self.root / RESULTS).rglob("*") if path.is_symlink()]
        return [path for path in links if Path(os.path.realpath(path)).is_relative_to(self.folder.resolve())]

    def heal(self) -> None:
        """Snakemake stops at a link to nothing, as a purge of the disk leaves them."""
        if self.folder.is_symlink() and not self.folder.exists():
            if not self.folder.resolve().parent.is_dir():
                raise UserError(f"{self.folder} links to {self.folder.resolve()}, which is not there. Is it mounted?")
            self.folder.resolve().mkdir()
        for path in self.links():
            if not path.exists():
                path.unlink(missing_ok=True)

    def set_aside(self, entry: Entry) -> Entry:
        """Its links follow it, so that it stays usable until its successor is complete."""
        old = entry.path.resolve()
        inside = {path: path.resolve().relative_to(old) for path in self.links() if path.resolve().is_relative_to(old)}
        aside = entry.set_aside()
        for path, file in inside.items():
            link(path, aside.path / file) if (aside.path / file).exists() else path.unlink()
        return aside


def link(path: Path, target: Path) -> None:
    """Point `path` at `target`, without following `store/` itself, which may be a link to another disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = sibling(path)
    draft.symlink_to(os.path.relpath(target, path.parent.resolve()))
    draft.replace(path)


def _is_ours(entry: Entry) -> bool:
    if any(part.is_symlink() for part in entry.parts()):
        return False
    if entry.origin:
        return entry.origin.stage == entry.path.parent.name and entry.path.name.startswith(entry.origin.key)
    return any(entry.attempts.folder.glob("*.time"))  # Version 1 did not describe unfinished work.
