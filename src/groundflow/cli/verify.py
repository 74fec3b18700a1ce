"""Check every stored file for damage, by comparing its sha256 with the one that was recorded when it was made."""

import argparse

from groundflow.cache import upkeep
from groundflow.cache.store import Store
from groundflow.cli.options import add_project_options, projects


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_project_options(parser)
    parser.add_argument(
        "--repair", action="store_true", help="set damaged results aside, so that the next run makes them again"
    )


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
        print("The store is damaged. Run `groundflow verify --repair`, and the next run makes those results again.")
        return 1
    upkeep.refuse_during_a_run(store)
    upkeep.set_shards_aside({fault.file for fault in faults if fault.file in fault.entry.blobs})
    for entry in {fault.entry for fault in faults}:
        entry.set_aside()
    store.heal()
    print("The damaged results are set aside, and not deleted. Run the workflow to make them again.")
    return 0
