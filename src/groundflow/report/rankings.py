"""Each benchmark's experiments, ranked and compared."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import msgspec

from groundflow.data.examples import Example
from groundflow.data.jsonl import read_jsonl
from groundflow.probing.results import ProbeMetrics, Verdict
from groundflow.report.inputs import Benchmark, Evaluation, Results
from groundflow.scoring.metrics import Metrics
from groundflow.scoring.outcomes import Outcome
from groundflow.scoring.paired import Difference, paired_test

SIGNIFICANCE = 0.05


def read_json(path: Path, type: Any = Any) -> Any:
    return msgspec.json.decode(path.read_bytes(), type=type)


@dataclass(frozen=True)
class Entry:
    """One experiment on one benchmark."""

    name: str
    files: Evaluation
    refines: str | None
    metrics: Metrics
    outcomes: list[Outcome]
    probe: ProbeMetrics | None
    verdicts: list[Verdict]


@dataclass(frozen=True)
class Comparison:
    first: Entry
    second: Entry
    test: Difference
    """Of the first against the second."""

    @property
    def real(self) -> bool:
        return self.test.p_value < SIGNIFICANCE


@dataclass(frozen=True)
class Ranking:
    name: str
    files: Benchmark
    examples: list[Example]
    entries: list[Entry]
    """Best first."""

    @property
    def best(self) -> Entry:
        return self.entries[0]

    @property
    def labelled(self) -> bool:
        return self.best.metrics.examples > 0

    @property
    def leaked(self) -> int | None:
        """The most examples that leaked into any experiment's training data. None where that was not checked."""
        return max((entry.metrics.leaked for entry in self.entries if entry.metrics.leaked is not None), default=None)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Every pair, the better one first. The best against the runner-up leads."""
        return [_comparison(*pair) for pair in combinations(self.entries, 2)] if self.labelled else []

    def against_best(self, entry: Entry) -> Comparison | None:
        return next(
            (
                comparison
                for comparison in self.comparisons
                if comparison.first is self.best and comparison.second is entry
            ),
            None,
        )

    @cached_property
    def refinements(self) -> list[Comparison]:
        """Each refined experiment against the one that it refines."""
        named = {entry.name: entry for entry in self.entries} if self.labelled else {}
        return [_comparison(entry, named[entry.refines]) for entry in self.entries if entry.refines in named]


def load_rankings(results: Results) -> list[Ranking]:
    rankings = []
    for name, benchmark in results.benchmarks.items():
        scored = [files for files in results.evaluations if files.benchmark == name and not files.was_refused]
        entries = [_entry(files, results) for files in scored]
        if entries:
            entries.sort(key=lambda entry: -entry.metrics.hits)
            examples = read_jsonl(benchmark.folder / "examples.jsonl", Example)
            rankings.append(Ranking(name, benchmark, examples, entries))
    return rankings


def _entry(files: Evaluation, results: Results) -> Entry:
    return Entry(
        name=files.experiment,
        files=files,
        refines=results.config["experiments"][files.experiment].get("refine"),
        metrics=read_json(files.scores / "metrics.json", Metrics),
        outcomes=read_jsonl(files.scores / "outcomes.jsonl", Outcome),
        probe=read_json(files.probe / "metrics.json", ProbeMetrics) if files.probe else None,
        verdicts=read_jsonl(files.probe / "verdicts.jsonl", Verdict) if files.probe else [],
    )


def _comparison(first: Entry, second: Entry) -> Comparison:
    return Comparison(first, second, paired_test(first.outcomes, second.outcomes))
