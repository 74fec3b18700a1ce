"""What the submitting host tells its jobs. They read no config file, so an edit to one waits for the next run."""

import atexit
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from groundflow.cache.digests import sha256_value
from groundflow.config.root import Config

_VARIABLE = "GROUNDFLOW_SNAPSHOT"


class Snapshot(NamedTuple):
    config: Config
    listings: dict[str, str]
    """Of each images folder."""
    on_cluster: bool


def share(snapshot: Snapshot) -> None:
    """With every job that this process starts from now on."""
    folder = Path(tempfile.mkdtemp(prefix="groundflow-", dir=".snakemake")).absolute()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    content = snapshot._asdict() | {"config": snapshot.config.model_dump(mode="json", exclude_unset=True)}
    (folder / "snapshot.json").write_text(json.dumps(content))
    os.environ[_VARIABLE] = str(folder)


def shared() -> Snapshot:
    content = json.loads(Path(os.environ[_VARIABLE], "snapshot.json").read_bytes())
    return Snapshot(**content | {"config": Config.model_validate(content["config"])})


def set_relinks(job: str, relinks: bool) -> None:
    """Say whether the job is given only enough to link to a stored result. Before the run, there is no one to tell."""
    if _VARIABLE in os.environ:
        _marker(job).touch() if relinks else _marker(job).unlink(missing_ok=True)


def relinks(job: str) -> bool:
    return _marker(job).exists()


def _marker(job: str) -> Path:
    return Path(os.environ[_VARIABLE], f"{sha256_value(job)}.relinks")
