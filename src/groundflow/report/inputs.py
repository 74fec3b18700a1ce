"""Where the report finds what the other stages wrote. Any of it may be empty."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Source:
    folder: Path
    """Holds summary.json and audit.json."""
    images: Path
    labels: Path | None = None
    """Holds doubted.json, where the labels were screened."""


@dataclass(frozen=True)
class Benchmark:
    folder: Path
    """Holds examples.jsonl."""
    images: Path | None
    """None where only someone else's predictions are scored."""
    leaks: dict[str, Path] = field(default_factory=dict)
    """For each source, the folder that holds leaks.json."""


@dataclass(frozen=True)
class Evaluation:
    experiment: str
    benchmark: str
    predictions: Path
    """The predictions.jsonl file."""
    scores: Path
    """Holds metrics.json and outcomes.jsonl."""
    probe: Path | None = None
    """Holds the prober's metrics.json and verdicts.jsonl."""
    jobs: list[str] = field(default_factory=list)
    """The jobs that made the predictions, whose time is their cost."""
    snapshots: Path | None = None
    """The snapshots.json file, where the experiment keeps snapshots."""
    refused: Path | None = None
    """Where refused.json would be. If it exists, there are no predictions, scores or verdicts to read."""

    @property
    def was_refused(self) -> bool:
        return self.refused is not None and self.refused.exists()


@dataclass(frozen=True)
class Results:
    config: dict[str, Any]
    """With every default filled in. Each experiment of an evaluation is under its `experiments`."""
    sources: dict[str, Source] = field(default_factory=dict)
    benchmarks: dict[str, Benchmark] = field(default_factory=dict)
    evaluations: list[Evaluation] = field(default_factory=list)
    models: dict[str, Path] = field(default_factory=dict)
    """For each trained experiment, the folder that holds training.json."""
    jobs: dict[str, Path] = field(default_factory=dict)
    """For each job, the folder that holds its run record."""
