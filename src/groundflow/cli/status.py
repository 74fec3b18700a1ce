"""Say which jobs the next run may have to do, and why. Changes no result."""

import argparse
from contextlib import chdir

from groundflow.cli.options import add_project_options, config_file
from groundflow.config.load import load_config
from groundflow.errors import UserError
from groundflow.plan.jobs import plan
from groundflow.plan.staleness import Staleness


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_project_options(parser)


def run(args: argparse.Namespace) -> None:
    path = config_file(args)
    with chdir(args.directory):
        jobs = plan(load_config(path))
        staleness = Staleness(jobs)
        stale = {name: why for name in jobs if (why := _why(staleness, name))}
    width = max(map(len, stale), default=0)
    for name, why in stale.items():
        print(f"{name:{width}}  {why}")
    print(f"{len(stale)} of {len(jobs)} jobs are stale." if stale else f"All {len(jobs)} jobs are up to date.")


def _why(staleness: Staleness, name: str) -> str | None:
    try:
        return staleness.why(name)
    except UserError as error:
        return f"cannot run: {error}"
