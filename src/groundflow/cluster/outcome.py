"""What a run that has succeeded ends with: its scores."""

import json
from collections.abc import Iterable, Iterator

from groundflow.plan.job import REFUSAL, Job


def outcome(jobs: Iterable[Job]) -> str:
    return "\n".join(_lines(list(jobs)))


def _lines(jobs: list[Job]) -> Iterator[str]:
    for job in jobs:
        if job.stage == "write_report" and (summary := job.link / "summary.txt").exists():
            yield summary.read_text(encoding="utf-8").rstrip()
            yield f"\nThe report is {next(path for path in job.files if path.suffix == '.html')}"
            return
    for job in (job for job in jobs if job.stage == "score"):
        subject = " on ".join(job.name.split("/")[1:])
        if (job.link / REFUSAL).exists():
            yield f"{subject}: {json.loads((job.link / REFUSAL).read_bytes())['reason']}"
        elif (path := job.link / "metrics.json").exists() and (metrics := json.loads(path.read_bytes()))["examples"]:
            yield f"{subject}: Hit@1 {metrics['hit_at_1']:.1%} ({metrics['hits']:,} of {metrics['examples']:,})"
