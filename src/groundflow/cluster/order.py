"""What the submitting host tells a job. A job reads no config file, so an edit to one waits for the next run."""

import json
import os
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from groundflow.cache.digests import sha256_value
from groundflow.cluster.resources import Allotment
from groundflow.plan.job import Job

RUN_FOLDER = "GROUNDFLOW_RUN"
"""The variable that names the folder which a run shares with its jobs."""


@dataclass(frozen=True)
class Order:
    job: Job
    allotment: Allotment
    listings: dict[str, str]
    """The digest of each images folder's listing."""
    companions: list[Job]
    """Jobs for the same process to go on to."""


def write_order(order: Order, request: dict[str, Any]) -> None:
    """`request` is all that Snakemake needs of the job on a compute node. It is JSON, which any code can read."""
    order_file(order.job.link).write_bytes(pickle.dumps(order))
    order_file(order.job.link).with_suffix(".json").write_text(json.dumps(request))


def read_request(link: Path) -> dict[str, Any]:
    return json.loads(order_file(link).with_suffix(".json").read_bytes())


def order_file(link: Path) -> Path:
    return Path(os.environ.get(RUN_FOLDER, "RUN"), f"{sha256_value(str(link))[:32]}.order")
