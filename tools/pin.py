"""Writes pins.txt, cpu.yaml and cuda.yaml in envs/ from the versions in the running Python.

To move the pins: upgrade packages in .venv, run `make test test-full`, then `make pins`.
"""

import tomllib
from collections.abc import Collection, Iterable
from importlib.metadata import requires, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ENVS = Path(__file__).parents[1] / "envs"
HEADER = "# Written by `make pins`.\n"
PYTHON = "python=3.15.1"
# Of use only on a GPU, so .venv does not have them.
KERNELS = ["fla-core==0.6.2", "flash-linear-attention==0.6.2"]
SCHEDULER = {"snakemake", "snakemake-executor-plugin-slurm", "snakemake-executor-plugin-slurm-jobstep"}


def pins(roots: Iterable[str], without: Collection[str] = ()) -> list[str]:
    """`name==version` of the roots and of all that they need, not looking inside the packages of `without`."""
    seen: set[tuple[str, str]] = set()

    def visit(texts: Iterable[str], extra: str) -> None:
        for requirement in map(Requirement, texts):
            name = canonicalize_name(requirement.name)
            if name in without or (requirement.marker and not requirement.marker.evaluate({"extra": extra})):
                continue
            for wanted in {"", *requirement.extras}:
                if (name, wanted) not in seen:
                    seen.add((name, wanted))
                    visit(requires(name) or [], wanted)

    visit(roots, "")
    return [f"{name}=={version(name)}" for name in sorted({name for name, _ in seen})]


def required(*extras: str) -> list[str]:
    """What groundflow needs with these extras. One extra can name others."""
    project = tomllib.loads((ENVS.parent / "pyproject.toml").read_text())["project"]
    found = list(project["dependencies"])
    for text in (text for extra in extras for text in project["optional-dependencies"][extra]):
        found += required(*wanted.extras) if (wanted := Requirement(text)).name == project["name"] else [text]
    return found


def conda_environment(purpose: str, pip: list[str]) -> str:
    return (
        f"# {purpose} groundflow itself comes from the installation that runs Snakemake.\n"
        f"channels:\n  - conda-forge\ndependencies:\n  - {PYTHON}\n  - pip\n  - pip:\n"
        + "".join(f"      - {package}\n" for package in pip)
    )


def main() -> None:
    on_cpus = pins(required("endpoints", "harvest", "mlflow"), SCHEDULER)
    on_gpus = pins(required("deepspeed", "mlflow"), SCHEDULER) + KERNELS
    files = {
        "pins.txt": "\n".join(pins(required("dev", "deepspeed")) + KERNELS) + "\n",
        "cpu.yaml": conda_environment("For jobs without a GPU.", on_cpus),
        "cuda.yaml": conda_environment("For jobs with GPUs (CUDA 13).", on_gpus),
    }
    for name, text in files.items():
        (ENVS / name).write_text(HEADER + text)


if __name__ == "__main__":
    main()
