"""Reads a Snakefile as `snakemake` would, so that the `groundflow` command sees the same jobs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from snakemake.api import SnakemakeApi
from snakemake.cli import parse_config
from snakemake.exceptions import WorkflowError
from snakemake.settings.types import ConfigSettings, OutputSettings, ResourceSettings

from groundflow import WORKFLOW
from groundflow.cluster.adapter.workflow import Groundflow
from groundflow.config.load import read_yaml
from groundflow.errors import UserError

SNAKEFILES = ("Snakefile", "workflow/Snakefile")


@contextmanager
def loaded(
    files: Sequence[Path],
    *,
    overrides: Sequence[str] = (),
    directory: Path | None = None,
    snakefile: Path | None = None,
) -> Iterator[list[Groundflow]]:
    """Each use of groundflow in the workflow. Inside, the working directory is `directory`."""
    if directory and not directory.is_dir():
        raise UserError(f"There is no folder {directory}. Check --directory.")
    for file in files:
        read_yaml(file)
    nearby = (folder / name for folder in (Path(), directory or Path()) for name in SNAKEFILES)
    snakefile = snakefile or next(filter(Path.exists, nearby), Path(WORKFLOW))
    with SnakemakeApi(OutputSettings(dryrun=True)) as api:
        try:
            config = ConfigSettings(config=parse_config(overrides or None), configfiles=list(files))
            workflow: Any = api.workflow(ResourceSettings(cores=1), config, snakefile=snakefile, workdir=directory)
            found = getattr(workflow._workflow, "groundflows", [])
        except (WorkflowError, SyntaxError, ValueError) as error:
            raise UserError(f"Snakemake cannot read {snakefile} with this config: {error}") from None
        if not found:
            raise UserError(f"{snakefile} does not include groundflow. Name one that does with --snakefile.")
        yield found
