"""Hash every file in the store again, and compare it with its run record."""

import argparse

from groundflow.cache import upkeep
from groundflow.cache.store import Store
from groundflow.cli.options import add_project_options, projects


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_project_options(parser)
    parser.add_argument("--repair", action="store_true", help="set what is damaged aside, for the next run to remake")


def run(args: argparse.Namespace) -> int:
    with projects(args) as found:
        return max(_verify(Store(project.given.root), repair=args.repair) for project in found)


def _verify(store: Store, *, repair: bool) -> int:
    upkeep.require_store(store)
    if not (faults := upkeep.faults(store)):
        print(f"All {len(upkeep.finished(store))} stored results are intact.")
        return 0
    for fault in faults:
        print(f"{fault.file}: {fault.what}")
    if not repair:
        print("The store is damaged. `groundflow verify --repair` has the next run make those results again.")
        return 1
    upkeep.refuse_during_a_run(store)
    upkeep.set_shards_aside({fault.file for fault in faults if fault.file in fault.entry.blobs})
    for entry in {fault.entry for fault in faults}:
        entry.set_aside()
    store.heal()
    print("Set aside, not deleted. Run the workflow to make those results again.")
    return 0
