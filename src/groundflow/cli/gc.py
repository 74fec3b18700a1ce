"""List what is in the store but has no link under results/: earlier models, unfinished jobs, unused prefeatures."""

import argparse
from contextlib import chdir, suppress
from pathlib import Path

from tqdm import tqdm

from groundflow.cache import upkeep
from groundflow.cache.record import read_record
from groundflow.cli.options import add_project_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_project_options(parser)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--delete", action="store_true", help="delete all that is listed, for good")
    action.add_argument(
        "--forget",
        nargs="+",
        type=Path,
        metavar="RESULT",
        help="set aside what these paths under results/ link to, so that the next run computes it again",
    )


def run(args: argparse.Namespace) -> None:
    with chdir(args.directory):
        upkeep.require_store()
        if args.forget or args.delete:
            upkeep.refuse_during_a_run()
        if args.forget:
            for path in upkeep.forget(args.forget):
                print(f"Set aside as {path}")
        elif args.delete:
            for path in _listed("deleted"):
                upkeep.delete(path)
        elif _listed("unlinked"):
            print("Nothing was deleted. `groundflow gc --delete` deletes all of these.")


def _listed(state: str) -> list[Path]:
    sizes = {path: upkeep.size(path) for path in upkeep.garbage()}
    for path, size in sizes.items():
        print(f"{_bytes(size):>8}  {path}{_origin(path)}")
    print(f"{len(sizes)} {state}, {_bytes(sum(sizes.values()))} in all.")
    return list(sizes)


def _origin(path: Path) -> str:
    with suppress(OSError, ValueError):
        record = read_record(path)
        return f"  ({record.job}, finished {record.finished})"
    return "  (unfinished: its job would go on from here)" if path.suffix == ".partial" else ""


def _bytes(size: int) -> str:
    return tqdm.format_sizeof(size, "B")
