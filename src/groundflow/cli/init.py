"""Copy the workflow and its example configs into a folder. Files that are already there are never overwritten."""

import argparse
import shlex
from collections.abc import Iterator
from pathlib import Path

import groundflow
from groundflow.errors import UserError

PARTS = ("Snakefile", "config", "envs/cpu.yaml", "envs/cuda.yaml", "results/README.md", "rules", "slurm", "workflow")
USERS_OWN = ("config", "slurm")
GITIGNORE = ".snakemake/\n/logs/\n/results/\n/store/\n"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="made if it is not there")


def project_files() -> Iterator[tuple[Path, bytes]]:
    package = Path(groundflow.__file__).parent
    # A wheel carries the files inside the package; an editable installation has them in its checkout.
    root = package / "project" if (package / "project").is_dir() else package.parents[1]
    for part in PARTS:
        for path in [root / part, *sorted((root / part).rglob("*"))]:
            if path.is_file() and "__pycache__" not in path.parts:
                yield path.relative_to(root), path.read_bytes()


def run(args: argparse.Namespace) -> None:
    folder: Path = args.folder
    if folder.is_file():
        raise UserError(f"{folder} is a file. Name a folder, or a path where one can be made.")
    files = dict(project_files())
    foreign = [
        str(name)
        for name, content in files.items()
        if name.parts[0] not in USERS_OWN and (folder / name).exists() and (folder / name).read_bytes() != content
    ]
    if foreign:
        raise UserError(
            f"{folder} has other versions of {', '.join(foreign)}, so nothing was written. "
            "Move them away to take this version's, or name another folder."
        )
    for name, content in {**files, Path(".gitignore"): GITIGNORE.encode()}.items():
        if not (folder / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    print(
        f"{folder} is ready. config/config.yaml runs the demo; config/README.md lists every setting.\n\n"
        f"  cd {shlex.quote(str(folder))}\n"
        "  groundflow doctor\n"
        "  snakemake all        # or: snakemake --profile slurm all"
    )
