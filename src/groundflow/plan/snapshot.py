"""What the submitting host knew when the run began. Jobs read this, so an edit to the config waits for the next run."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from groundflow.cache.digests import sha256_value
from groundflow.cache.files import write_atomically
from groundflow.config.root import Config

_VARIABLE = "GROUNDFLOW_SNAPSHOT"


class Snapshot(NamedTuple):
    config: Config
    listings: dict[str, str]
    """Of each images folder."""
    on_cluster: bool


def share(snapshot: Snapshot) -> None:
    """With every job that this process starts from now on."""
    content = snapshot._asdict() | {"config": snapshot.config.model_dump(mode="json", exclude_unset=True)}
    path = Path(".snakemake", "groundflow", f"{sha256_value(content)}.json").absolute()
    write_atomically(path, json.dumps(content).encode())
    os.environ[_VARIABLE] = str(path)


def shared() -> Snapshot:
    content = json.loads(Path(os.environ[_VARIABLE]).read_bytes())
    return Snapshot(**content | {"config": Config.model_validate(content["config"])})
