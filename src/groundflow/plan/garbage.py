"""What in the store the config no longer needs, and having a result computed again."""

from pathlib import Path
from typing import NamedTuple

from groundflow.cache import upkeep
from groundflow.cache.entry import Entry
from groundflow.errors import UserError
from groundflow.plan.lookup import EXTRACTION, matches
from groundflow.plan.staleness import Staleness


class Garbage(NamedTuple):
    results: list[Entry]
    shards: list[Path]
    models: list[Entry]
    """Finished, or with resume state. They go only when the user says so."""


def asked_for(staleness: Staleness) -> set[Entry]:
    """All that a run of the config could use."""
    store, wanted = staleness.store, set()
    for name, job in staleness.plan.possible_jobs.items():
        state = staleness.state_or_fault(name)
        if state.match:
            wanted.add(state.match.entry)
        elif not state.certain and name in staleness.plan.jobs:
            # Its inputs have yet to be made, so any result of its stage could turn out to fit.
            wanted.update(store.entries(job.stage))
    return wanted


def garbage(staleness: Staleness) -> Garbage:
    store = staleness.store
    needed = asked_for(staleness) | {entry for link in store.links() if (entry := store.linked(link))}
    others = [entry for entry in store.everything() if entry not in needed]
    blobs = {blob for entry in needed for blob in entry.blobs}
    # An extraction that has yet to run, or to finish, takes whatever it finds in the store.
    extractions = [name for name, job in staleness.plan.jobs.items() if job.stage in EXTRACTION]
    is_pending = not all(staleness.state_or_fault(name).stored for name in extractions)
    shards = [path for path in upkeep.shards(store) if path not in blobs and (".aside" in path.name or not is_pending)]
    models = [entry for entry in others if is_model(entry)]
    return Garbage([entry for entry in others if entry not in models], shards, models)


def is_model(entry: Entry) -> bool:
    return entry.path.parent.name == "train_model" and bool(entry.record or any(entry.partial.rglob("*.safetensors")))


def forget(staleness: Staleness, paths: list[Path]) -> list[Path]:
    """Set aside all that could serve for these results, so that the next run computes them."""
    store = staleness.store
    entries: dict[Entry, None] = {}
    for path in paths:
        job, linked = staleness.plan.holder_of(path), store.linked(path)
        match = job and staleness.state_or_fault(job.name).match
        if not (match or linked):
            raise UserError(f"{path} is not a stored result. Name one under results/.")
        entries |= dict.fromkeys(
            [each.entry for each in matches(store, match.recipe)] if match else filter(None, [linked])
        )
    blobs = upkeep.set_shards_aside({blob for entry in entries for blob in entry.blobs})
    return blobs + [store.set_aside(entry).path for entry in entries]
