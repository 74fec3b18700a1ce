"""List the jobs that the next run may have to do, and why. Also list the results that were made with other versions of
groundflow or its main packages. This changes no result, and is safe during a run."""

import argparse
from collections import defaultdict
from collections.abc import Iterator

from groundflow import __version__
from groundflow.cache.record import MAIN_PACKAGES, packages
from groundflow.cli.options import add_project_options, projects
from groundflow.plan.edits import costly_edits, explain
from groundflow.plan.lookup import Match
from groundflow.plan.staleness import Staleness, first_few


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_project_options(parser)


def run(args: argparse.Namespace) -> None:
    with projects(args) as found:
        for project in found:
            _report(project.submission.staleness, project.given.options)


def _report(staleness: Staleness, options: list[str]) -> None:
    states = {name: staleness.state_or_fault(name) for name in staleness.plan.jobs}
    stale = {name: state.why for name, state in states.items() if state.why}
    width = max(map(len, stale), default=0)
    for name, why in stale.items():
        print(f"{name:{width}}  {why}")
    made_with = defaultdict(list)
    for name, state in states.items():
        if state.match and not state.match.edited and (others := ", ".join(_other_software(state.match))):
            made_with[others].append(name)
    for others, names in made_with.items():
        print(f"Made with {others}: {first_few(sorted(names, key=lambda name: not name.startswith('train_model')))}")
    if (found := costly_edits(staleness)).edited:
        print(explain(staleness, found, options))
    print(f"{len(stale)} of {len(states)} jobs are stale." if stale else f"All {len(states)} jobs are up to date.")


def _other_software(match: Match) -> Iterator[str]:
    if not (record := match.entry.record):
        return
    now = match.recipe.modules
    if record.release != __version__:
        yield f"groundflow {record.release}"
    elif changed := [file for file in now if record.modules.get(file) != now[file]]:
        yield f"other code in {first_few(changed)}"
    for name in MAIN_PACKAGES:
        if name in record.packages and name in packages() and record.packages[name] != packages()[name]:
            yield f"{name} {record.packages[name]} (now {packages()[name]})"
