"""Hash every file in the store again, and compare it with its run record."""

import argparse
from contextlib import chdir

from groundflow.cache import store, upkeep
from groundflow.cli.options import add_project_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_project_options(parser)
    parser.add_argument("--repair", action="store_true", help="set what is damaged aside, for the next run to remake")


def run(args: argparse.Namespace) -> int:
    with chdir(args.directory):
        upkeep.require_store()
        if not (faults := upkeep.faults()):
            print(f"All {len(upkeep.entries())} stored results are intact.")
            return 0
        for fault in faults:
            print(f"{fault.file}: {fault.what}")
        if not args.repair:
            print("The store is damaged. `groundflow verify --repair` has the next run make those results again.")
            return 1
        upkeep.refuse_during_a_run()
        for holder in {fault.holder for fault in faults if fault.holder.exists()}:
            store.set_aside(holder)
    print("Set aside, not deleted. Run the workflow to make those results again.")
    return 0
