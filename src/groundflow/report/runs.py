"""Each experiment's results on a benchmark, and groups of those that differ only in their seed."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from groundflow.data.examples import Example
from groundflow.data.jsonl import iter_jsonl, read_jsonl
from groundflow.data.predictions import Prediction
from groundflow.probing.results import ProbeMetrics, Verdict
from groundflow.report.inputs import Evaluation
from groundflow.scoring.collapse import Collapse, CollapseCheck
from groundflow.scoring.metrics import Metrics
from groundflow.scoring.misses import Miss, MissSorter
from groundflow.scoring.outcomes import Outcome
from groundflow.scoring.seeds import MeanScore, mean_score


def read_json(path: Path, type: Any = Any) -> Any:
    return msgspec.json.decode(path.read_bytes(), type=type)


def read_predictions(path: Path, examples: list[Example]) -> list[Prediction | None]:
    """One for each example."""
    predictions = {line.id: line for line in iter_jsonl(path, Prediction)}
    return [predictions.get(example.id) for example in examples]


@dataclass(frozen=True, eq=False)
class Run:
    """One experiment on one benchmark."""

    name: str
    files: Evaluation
    metrics: Metrics
    outcomes: list[Outcome]
    misses: list[Miss | None]
    """For each example."""
    collapse: Collapse | None
    snapshots: list[tuple[int, float]]
    """Steps and their Hit@1."""
    probe: ProbeMetrics | None
    verdicts: list[Verdict]


@dataclass(frozen=True, eq=False)
class Group:
    """Runs that differ only in their seed. Often there is one."""

    name: str
    runs: list[Run]
    seeded: bool
    """Whether another seed could have given another result."""

    @cached_property
    def score(self) -> MeanScore:
        return mean_score([run.metrics for run in self.runs])

    def score_in(self, table: str, row: str) -> MeanScore:
        return mean_score([run.metrics.breakdowns[table][row] for run in self.runs])

    def mean_of_rows(self, table: str) -> float:
        return sum(run.metrics.means[table] for run in self.runs) / len(self.runs)

    @property
    def score_without_leaked(self) -> MeanScore | None:
        clean = [tally for run in self.runs if (tally := run.metrics.without_leaked) and tally.examples]
        return mean_score(clean) if len(clean) == len(self.runs) else None

    @cached_property
    def misses(self) -> dict[Miss, float]:
        """The mean count of each kind."""
        counts = Counter(miss for run in self.runs for miss in run.misses)
        return {kind: counts[kind] / len(self.runs) for kind in Miss}

    @property
    def collapsed(self) -> int:
        return sum(run.collapse is not None for run in self.runs)


def read_runs(evaluations: list[Evaluation], examples: list[Example]) -> list[Run]:
    sorter, check = MissSorter(examples), CollapseCheck(examples)
    runs = []
    for files in evaluations:
        predictions = read_predictions(files.predictions, examples)
        outcomes = read_jsonl(files.scores / "outcomes.jsonl", Outcome)
        hits = [outcome.hit for outcome in outcomes]
        snapshots = read_json(files.snapshots)["snapshots"] if files.snapshots else []
        run = Run(
            name=files.experiment,
            files=files,
            metrics=read_json(files.scores / "metrics.json", Metrics),
            outcomes=outcomes,
            misses=sorter.sort(predictions, hits),
            collapse=check.collapse(predictions, hits),
            snapshots=sorted((one["step"], one["hit_at_1"]) for one in snapshots if one["hit_at_1"] is not None),
            probe=read_json(files.probe / "metrics.json", ProbeMetrics) if files.probe else None,
            verdicts=read_jsonl(files.probe / "verdicts.jsonl", Verdict) if files.probe else [],
        )
        runs.append(run)
    return runs
