"""After an edit to a costly result or to its code, the user decides whether to keep that result."""

import shlex
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from groundflow.errors import UserError
from groundflow.plan.lookup import COSTLY_SECONDS, EXTRACTION, Match, cost, keep_features
from groundflow.plan.staleness import Staleness, first_few


@dataclass
class CostlyEdits:
    edited: dict[str, Match]
    """By job: the results that an edit has touched, and that are costly or lie under a costly one."""
    costly: dict[str, float]
    """The seconds that each of those costly results took."""


def costly_edits(staleness: Staleness) -> CostlyEdits:
    plan = staleness.plan
    found = {name: match for name in plan.jobs if (match := staleness.state_or_fault(name).match)}

    @cache
    def edits_under(name: str) -> frozenset[str]:
        own = [name] if name in found and (found[name].edited or found[name].damaged_files) else []
        # A cheap result that was damaged comes back the same, and so costs those above it nothing.
        below = [each for other in plan.job(name).upstream() for each in edits_under(other) if found[each].edited]
        return frozenset(own + below)

    shards = defaultdict(list)
    for name in filter(edits_under, found):
        shards[name.rpartition("/")[0] if "shard" in plan.wildcards(name) else name].append(name)
    result = CostlyEdits({}, {})
    for whole, names in shards.items():
        costs = [cost(staleness.store, found[name]) for name in names]
        seconds = max(costs) if plan.job(names[0]).stage in EXTRACTION else sum(costs)
        if seconds >= COSTLY_SECONDS or any(found[name].step for name in names):
            result.costly[whole] = seconds
            result.edited |= {each: found[each] for name in names for each in sorted(edits_under(name))}
    return result


def stop_for_edits(staleness: Staleness, wanted: Collection[str], options: list[str]) -> None:
    """`wanted` are the jobs of this run, and `options` name its config."""
    matches = [match for name in wanted if (match := staleness.state(name).match)]
    if any(match.edited or match.damaged_files for match in matches):
        found = costly_edits(staleness)
        if found.edited.keys() & set(wanted):
            raise UserError(explain(staleness, found, options))


def explain(staleness: Staleness, found: CostlyEdits, options: list[str]) -> str:
    code = sorted({file for match in found.edited.values() for file in match.edited})
    lines = [f"Costly results depend on code that has changed: {', '.join(code)}."] if code else []
    lines += [
        f"In the result of {name}, {first_few(m.damaged_files)}." for name, m in found.edited.items() if m.damaged_files
    ]
    by_cost = sorted(found.costly, key=lambda name: -found.costly[name])
    results = first_few([f"{name} ({found.costly[name] / 3600:,.2f})" for name in by_cost])
    links = [str(_shown_link(staleness, name)) for name in found.edited]
    return "\n".join(
        [
            *lines,
            f"They took {sum(found.costly.values()) / 3600:,.2f} hours: {results}.",
            "Undo the change, or choose one of these. To keep the results as they are:",
            f"  {shlex.join(['groundflow', 'keep', *options])}",
            "To compute them again:",
            f"  {shlex.join(['groundflow', 'gc', '--forget', *links, *options])}",
        ]
    )


def keep(staleness: Staleness) -> list[str]:
    """Returns the jobs whose results were accepted."""
    edited = costly_edits(staleness).edited
    for name, match in edited.items():
        # A result can do without its subfolders, such as a model's snapshots.
        if gone := [file.name for file in match.entry.files if file.parent == match.entry.path and not file.exists()]:
            raise UserError(
                f"{name} cannot be kept without {first_few(gone)}. Put that back, or use `groundflow gc --forget`."
            )
    for name, match in edited.items():
        match.accept()
        keep_features(staleness.keys, staleness.plan.job(name))
    return list(edited)


def _shown_link(staleness: Staleness, name: str) -> object:
    own, *others = staleness.plan.job(name).files
    return others[0] if others else own
