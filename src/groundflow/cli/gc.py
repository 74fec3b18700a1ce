"""List the stored results that the config does not need and that nothing under results/ links to. Nothing is deleted
without --delete. Finished models and interrupted training are deleted only if you name them or add --models.
Compiled kernels are deleted only if you name their folder."""

import argparse
import os
import shutil
import sys
from pathlib import Path

from tqdm import tqdm

from groundflow.cache import upkeep
from groundflow.cache.entry import Entry
from groundflow.cache.kernels import kernels_folder
from groundflow.cli.options import add_project_options, projects
from groundflow.errors import UserError
from groundflow.plan.garbage import asked_for, forget, garbage
from groundflow.plan.staleness import Staleness
from groundflow.training.progress import saved_step


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_project_options(parser)
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--delete", nargs="*", type=Path, metavar="PATH", help="permanently delete what is listed, or only these paths"
    )
    action.add_argument(
        "--forget",
        nargs="+",
        type=Path,
        metavar="RESULT",
        help="make the next run compute these paths under results/ again",
    )
    parser.add_argument("--models", action="store_true", help="with --delete, delete the listed models too")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask before deleting")


def run(args: argparse.Namespace) -> None:
    with projects(args) as found:
        for project in found:
            staleness = project.submission.staleness
            store = staleness.store
            named = [Path(os.path.relpath(path)) for path in args.forget or args.delete or []]
            mine = [path for path in named if path.is_relative_to(store.root)]
            if named and not mine and len(found) > 1:
                continue
            upkeep.require_store(store)
            if args.forget or args.delete is not None:
                upkeep.refuse_during_a_run(store)
            if args.forget:
                for path in forget(staleness, mine or named):
                    print(f"Set aside as {path}")
            else:
                _collect(staleness, mine or named, args)


def _collect(staleness: Staleness, named: list[Path], args: argparse.Namespace) -> None:
    kernels = kernels_folder(staleness.store)
    results = [_named(staleness, path) for path in named if path != kernels]
    entries, shards, spared = (results, [], []) if named else garbage(staleness)
    folders = [kernels] if kernels in named and kernels.exists() else []
    if not named and (size := upkeep.folder_size(kernels)):
        print(f"Compiled kernels are kept ({tqdm.format_sizeof(size, 'B')}). To delete them, name {kernels}.")
    if args.models:
        entries, spared = entries + spared, []
    if spared:
        _show([_line(entry) for entry in spared], "models are kept. To delete them, name them or add --models")
    lines = [*map(_line, entries), *((shard.stat().st_size, str(shard)) for shard in shards)]
    lines += [(upkeep.folder_size(folder), str(folder)) for folder in folders]
    _show(lines, "can be deleted")
    if not lines:
        return
    if args.delete is None:
        print("Nothing was deleted. `groundflow gc --delete` deletes those.")
    elif (
        sys.stdin.isatty()
        and not args.yes
        and input("Delete them permanently? [y/N] ").strip().lower() not in ("y", "yes")
    ):
        print("Nothing was deleted.")
    else:
        for shard in shards:
            shard.unlink()
        for folder in folders:
            shutil.rmtree(folder)
        for folder in filter(None, [upkeep.delete(entry) for entry in entries]):
            print(f"Files that you added are still in {folder}.")
        staleness.store.heal()
        print("Deleted.")


def _named(staleness: Staleness, path: Path) -> Entry:
    store = staleness.store
    entry = store.linked(path) or next((each for each in store.everything() if path in each.parts()), None)
    if not entry:
        raise UserError(f"{path} is not a stored result. Name a path that `groundflow gc` lists.")
    if entry in asked_for(staleness):
        raise UserError(f"The config asks for {path}. Take it out of the config first, or use --forget.")
    return entry


def _line(entry: Entry) -> tuple[int, str]:
    if entry.record:
        return upkeep.size(entry), f"{entry.path}  ({entry.record.job}, finished {entry.record.finished})"
    facts = [entry.origin and entry.origin.job, "unfinished", (step := saved_step(entry.partial)) and f"at step {step}"]
    return upkeep.size(entry), f"{entry.partial}  ({', '.join(map(str, filter(None, facts)))})"


def _show(lines: list[tuple[int, str]], fate: str) -> None:
    for size, text in lines:
        print(f"{tqdm.format_sizeof(size, 'B'):>8}  {text}")
    print(f"{len(lines)} {fate} ({tqdm.format_sizeof(sum(size for size, _ in lines), 'B')}).")
