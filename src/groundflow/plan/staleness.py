"""Which jobs may have to run, and why."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from groundflow.cache.record import RunRecord
from groundflow.cache.store import entry_path, is_being_built, is_whole, linked_entry, partial_path
from groundflow.errors import UserError
from groundflow.plan.job import File, Images, Job, Model
from groundflow.plan.keys import Keys, Recipe, require


class Staleness:
    def __init__(self, jobs: Mapping[str, Job]) -> None:
        self.jobs, self.keys = jobs, Keys()
        self.why = cache(self._why)
        """By a job's name: why it may have to run, or None if its link is up to date."""

    def _why(self, name: str) -> str | None:
        job = self.jobs[name]
        for _, part in job.parts():
            if isinstance(part, File):
                require(part.path)
            elif isinstance(part, Model) and isinstance(part.folder, Path):
                require(part.folder, folder=True)
            elif isinstance(part, Images):
                self.keys.digest(part)  # Now, for the jobs, so that no compute node has to list the folder.
        waits = [other for other in job.upstream() if self.why(other)]
        entry = linked_entry(job.link)
        if waits:
            return f"waits for {_some(waits)}" if entry else "has not run"
        if not entry and not entry_path(job.stage, "").exists():
            return "has not run"  # And its inputs, which may be huge, are left for the job to hash.
        recipe = self.keys.recipe(job)
        wanted = entry_path(job.stage, recipe.key)
        if entry == wanted:
            return None if is_whole(entry) else "some of its files are gone"
        why = _some(list(_changes(self.keys.record(name), recipe))) if entry else "has no link"
        if is_whole(wanted):
            return f"{why}; its result is stored, and only needs linking"
        if is_being_built(wanted):
            return "is running"
        if job.resumes and partial_path(wanted).exists():
            return "was stopped, and will go on"
        return why if entry else "has not run"


def is_stored(job: Job) -> bool:
    """Whether the store has the job's result, given the links as they are at this moment."""
    with suppress(UserError):  # An input is missing, which the job itself will say if it still is by then.
        return is_whole(entry_path(job.stage, Keys().recipe(job).key))
    return False


def _changes(old: RunRecord, new: Recipe) -> Iterator[str]:
    for name in _differing(old.settings, new.settings):
        yield f"{name} was {old.settings.get(name)!r} and is {new.settings.get(name)!r}"
    yield from (f"input {name} changed" for name in _differing(old.inputs, new.inputs))
    yield from (f"module {name} changed" for name in _differing(old.modules, new.modules))


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [name for name in {**old, **new} if old.get(name, ...) != new.get(name, ...)]


def _some(items: list[str]) -> str:
    return ", ".join(items[:3]) + (f" and {len(items) - 3} more" if len(items) > 3 else "")
