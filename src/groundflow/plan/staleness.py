"""Which jobs may have to run, and why."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from groundflow.cache.entry import Entry
from groundflow.cache.locks import is_locked
from groundflow.cache.store import Store
from groundflow.errors import UserError
from groundflow.plan import version_1
from groundflow.plan.arguments import BySource, File, FromDisk, Images, Model
from groundflow.plan.graph import Plan
from groundflow.plan.job import REFUSAL, Job
from groundflow.plan.keys import Keys, require
from groundflow.plan.lookup import Match, best_match
from groundflow.plan.recipe import Recipe
from groundflow.training.progress import saved_step


class State(NamedTuple):
    why: str | None
    """It may have to run. None where its links are up to date."""
    match: Match | None = None
    """What the store has for it. If it waits, this supposes that the jobs before it give what they gave before."""
    certain: bool = False
    """All its inputs are there."""

    @property
    def stored(self) -> bool:
        return self.certain and self.match is not None and self.match.usable


class Staleness:
    def __init__(self, plan: Plan, rule_outputs: Callable[[Path], list[Path]] = lambda path: []) -> None:
        """`rule_outputs` gives the outputs of users' rules that make a path."""
        self.plan, self.rule_outputs, self.store = plan, cache(rule_outputs), Store(plan.config.root)
        self.keys = Keys(self.store, self._likely_result)
        self.state, self.may_change = cache(self._state), cache(self._may_change)

    def state_or_fault(self, name: str) -> State:
        try:
            return self.state(name)
        except UserError as error:
            return State(f"cannot run: {error}")

    def made_by_rules(self, job: Job) -> list[Path]:
        return [output for path in job.users_paths() for output in self.rule_outputs(path)]

    def _may_change(self, name: str) -> bool:
        """A user's rule comes before it, and only Snakemake knows whether that will run."""
        job = self.plan.job(name)
        return bool(self.made_by_rules(job)) or any(map(self.may_change, job.upstream()))

    def _state(self, name: str) -> State:
        job = self.plan.job(name)
        waits = [str(path) for path in self.made_by_rules(job) if not path.exists()]
        self._check_paths(job)
        waits += [other for other in job.upstream() if not self.state(other).stored]
        if not (self.store.folder / job.stage).exists():
            return State("has not run")  # And its inputs, which may be huge, are left for the job to hash.
        if waits:
            return self._waiting(job, waits)
        recipe = self.keys.recipe(job)
        match = best_match(self.store, job, recipe)
        if not (match and match.usable):
            return State(self._work(job, recipe, match), match, certain=True)
        if all(self.store.linked(path) == match.entry for path in job.files):
            return State(None, match, certain=True)
        linked = self.store.linked(job.link)
        why = first_few(list(_changes(linked, recipe))) if linked else ""
        return State(f"{why or 'has no link'}; its result is stored, and only needs linking", match, certain=True)

    def _check_paths(self, job: Job) -> None:
        def look(part: BySource | FromDisk) -> object:
            if isinstance(part, BySource):
                return part.arguments
            return part.find() if part.paths and not any(map(self.rule_outputs, part.paths)) else None

        for _, part in job.parts(expand=look):
            match part:
                case File(path) if not self.rule_outputs(path):
                    require(path)
                case Model(Path() as path) if not self.rule_outputs(path):
                    require(path, folder=True)
                case Images(path) if not self.rule_outputs(path):
                    self.keys.digest(part)  # Now, for the jobs, so that no compute node has to list the folder.

    def _waiting(self, job: Job, waits: list[str]) -> State:
        why = f"waits for {first_few(waits)}"
        with suppress(UserError):  # An input has never been made.
            recipe = self.keys.recipe(job)
            if not (match := best_match(self.store, job, recipe)):
                return State("; ".join(filter(None, [why, self._restart(job, recipe), self._old_model(job)])))
            if match.step and not match.edited:
                why += f"; will resume at step {match.step}, unless that changes its data"
            return State(why, match)
        return State(why if self.store.linked(job.link) else "has not run")

    def _work(self, job: Job, recipe: Recipe, match: Match | None) -> str:
        linked = self.store.linked(job.link)
        if match and match.edited:
            why = f"code changed: {first_few(match.edited)}"
        elif match and match.entry.record:
            why = first_few(match.damaged_files) or "some of its shared files are gone or have changed"
        elif match and is_locked(match.entry.path):
            why = f"is running{_progress(job)}"
        elif match and match.step:
            why = f"will resume at step {match.step}"
        elif match and job.resumes and job.machine != "train":
            why = "was stopped, and will resume"
        else:
            changes = first_few(list(_changes(linked, recipe))) if linked else ""
            why = self._restart(job, recipe) or changes or ("was forgotten" if linked else "has not run")
        return why if match and match.entry == linked else "; ".join(filter(None, [why, self._old_model(job)]))

    def _restart(self, job: Job, recipe: Recipe) -> str | None:
        for entry in self.store.entries(job.stage) if job.machine == "train" else ():
            if entry.origin and entry.origin.job == job.name and (step := saved_step(entry.partial)):
                return f"starts over, because {first_few(list(_changes(entry, recipe)))} (step {step} stays saved)"
        return None

    def _old_model(self, job: Job) -> str | None:
        is_there = job.machine == "train" and self.store.linked(job.link)
        return f"{list(job.files)[-1]} is out of date until then" if is_there else None

    def _likely_result(self, name: str) -> Entry | None:
        """The job's result if that is stored, or else the one that it had before."""
        if (match := self.state_or_fault(name).match) and match.entry.record:
            return match.entry
        job = self.plan.job(name)
        earlier = [entry for entry in self.store.entries(job.stage) if entry.record and entry.record.job == name]
        return self.store.linked(job.link) or (earlier[-1] if earlier else None)


def refusal(entry: Entry | None) -> Path | None:
    return entry.path / REFUSAL if entry and entry.origin and REFUSAL in entry.origin.outputs else None


def first_few(items: list[str]) -> str:
    return ", ".join(items[:3]) + (f" and {len(items) - 3} more" if len(items) > 3 else "")


def _progress(job: Job) -> str:
    """From the last progress bar in its log."""
    with suppress(FileNotFoundError), job.log.open("rb") as log:
        log.seek(max(0, job.log.stat().st_size - 4096))
        if bars := re.findall(r"\| (\S+)/(\S+) \[[\d:]+<([\d:]+)", log.read().decode(errors="replace")):
            done, total, left = bars[-1]
            return f": {'step ' if job.machine == 'train' else ''}{done} of {total}, {left} left"
    return ""


def _changes(entry: Entry, recipe: Recipe) -> Iterator[str]:
    if entry.origin:
        yield from recipe.changes(version_1.translated(entry.origin, recipe))
