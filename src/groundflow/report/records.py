"""What the run records say: the cost of each stage, and what it takes to reproduce the results."""

from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from groundflow.cache.record import MAIN_PACKAGES, RunRecord, read_record


@dataclass(frozen=True)
class Cost:
    jobs: int
    seconds: float
    gpu_hours: float


class JobRecords:
    def __init__(self, jobs: dict[str, Path]) -> None:
        self.records = {job: read_record(entry) for job, entry in jobs.items()}
        self._fetches = [run for run in self.records.values() if "commit" in run.notes]

    def cost(self, jobs: Iterable[str]) -> Cost:
        # Jobs with equal inputs share one stored result, which was paid for once.
        paid = {self.records[job].key: self.records[job] for job in jobs}.values()
        return Cost(len(paid), sum(run.seconds for run in paid), sum(run.gpu_seconds for run in paid) / 3600)

    def by_stage(self) -> dict[str, Cost]:
        """Longest first."""
        stages = defaultdict(list)
        for job, record in self.records.items():
            stages[record.stage].append(job)
        return dict(sorted(((stage, self.cost(jobs)) for stage, jobs in stages.items()), key=lambda x: -x[1].seconds))

    def models(self) -> dict[str, list[str]]:
        """Each revision once: under its Hub name, or else under the first job that used it."""
        names = {run.notes["commit"]: run.settings["name"] for run in self._fetches}
        for job, record in self.records.items():
            for argument, revision in record.models.items():
                names.setdefault(revision, f"{argument.rpartition('.')[2]} of {job}")
        return _distinct({name: revision} for revision, name in names.items())

    def pinned_config(self, config: dict[str, Any]) -> str:
        """YAML that can be run as it is, with each Hub model at the commit that was used."""
        commits = {(run.settings["name"], run.settings["revision"]): run.notes["commit"] for run in self._fetches}
        # A data_config's sources are already among the others.
        pinned = {section: deepcopy(value) for section, value in config.items() if value and section != "data_config"}
        for settings in [*pinned.get("experiments", {}).values(), pinned.get("prober", {})]:
            for (name, revision), commit in commits.items():
                if name in settings.values() and settings.get("revision", ...) == revision:
                    settings["revision"] = commit
        return yaml.safe_dump(pinned, sort_keys=False, allow_unicode=True)

    def software(self) -> dict[str, list[str]]:
        return _distinct(map(_main_packages, self.records.values()))

    def machines(self) -> dict[str, list[str]]:
        """The hardware, and the kernels that were really used."""
        return _distinct(
            record.hardware | {"gpu": record.notes.get("gpu")} | record.notes.get("kernels", {})
            for record in self.records.values()
        )


def _main_packages(record: RunRecord) -> dict[str, str]:
    used = {name: record.packages[name] for name in MAIN_PACKAGES if name in record.packages}
    return {"groundflow": record.release} | used


def _distinct(facts: Iterable[dict[str, Any]]) -> dict[str, list[str]]:
    """Each name's values: jobs may have run on different machines, or months apart."""
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for fact in facts:
        for name, value in fact.items():
            if value is not None:
                values[name][str(value)] = None
    return {name: list(seen) for name, seen in values.items()}
