"""Make a working folder with a short Snakefile, example configs and a Slurm profile, all of which you may edit.
No existing file is overwritten. The rules stay in the package, so upgrading the package upgrades the workflow."""

import argparse
import shlex
from pathlib import Path

from groundflow import PROJECT
from groundflow.errors import UserError

COPIED = ("config", "profiles", "results/README.md", "slurm")
GITIGNORE = ".snakemake/\n/logs/\n/results/\n/store/\n"
SNAKEFILE = """\
import groundflow


include: groundflow.WORKFLOW


# What `snakemake` makes when you name no target. Add your own rules below, and their outputs here.
rule default:
    default_target: True
    input:
        rules.all.input,
"""
# Only a Snakefile of 0.1.0 has this. It came with its own copy of the rules.
OLD_SNAKEFILE = "onstart:\n    start_run()"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the working folder; it is made if it does not exist")


def run(args: argparse.Namespace) -> None:
    folder: Path = args.folder
    if folder.is_file():
        raise UserError(f"{folder} is a file. Name a folder, or a path where one can be made.")
    snakefile = folder / "Snakefile"
    existing = snakefile.read_text(errors="replace") if snakefile.exists() else SNAKEFILE
    if OLD_SNAKEFILE in existing:
        if (backup := folder / "Snakefile.0.1.0").exists():
            raise UserError(f"{snakefile} is from groundflow 0.1.0, and {backup} is taken. Move one of them away.")
        snakefile.rename(backup)
        print(f"The old Snakefile is now {backup}. groundflow no longer reads rules/, workflow/ and envs/ here.")
    elif "groundflow" not in existing.lower():
        print(f"{snakefile} was not changed. Add `import groundflow` and `include: groundflow.WORKFLOW` to it.")
    copies = [path for part in COPIED for path in [PROJECT / part, *(PROJECT / part).rglob("*")] if path.is_file()]
    files = {path.relative_to(PROJECT): path.read_bytes() for path in copies}
    files |= {Path("Snakefile"): SNAKEFILE.encode(), Path(".gitignore"): GITIGNORE.encode()}
    for name, content in files.items():
        if not (folder / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    print(
        f"{folder} is ready. config/config.yaml runs the demo, and `groundflow docs` shows the manual.\n\n"
        f"  cd {shlex.quote(str(folder))}\n"
        "  groundflow doctor\n"
        "  snakemake all        # or: snakemake --profile slurm all"
    )
