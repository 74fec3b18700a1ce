"""`summary.csv`: a row for each experiment and benchmark."""

import csv
from io import StringIO
from pathlib import Path
from typing import Any

import msgspec

from groundflow.report.rankings import Entry, Ranking
from groundflow.report.records import JobRecords

COLUMNS = (
    "experiment",
    "benchmark",
    "examples",
    "hits",
    "hit_at_1",
    "hit_at_1_low",
    "hit_at_1_high",
    "chance",
    "no_click",
    "missing",
    "leaked",
    "hit_at_1_without_leaked",
    "behind_best",
    "p_value",
    "prober_auroc",
    "prober_acceptance_rate",
    "predict_seconds",
    "predict_gpu_hours",
)
FORMULA_STARTS = ("=", "+", "-", "@")


def write_summary(rankings: list[Ranking], jobs: JobRecords, path: Path) -> None:
    writer = csv.writer(buffer := StringIO())
    writer.writerow(COLUMNS)
    for ranking in rankings:
        for entry in ranking.entries:
            row = _row(ranking, entry, jobs)
            writer.writerow(_cell(row[column]) for column in COLUMNS)
    text = buffer.getvalue()
    # Excel reads UTF-8 only after a byte-order mark, which plain CSV readers trip on: so only where it is needed.
    path.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _row(ranking: Ranking, entry: Entry, jobs: JobRecords) -> dict[str, Any]:
    low, high = entry.metrics.interval or (None, None)
    comparison, probe, cost = ranking.against_best(entry), entry.probe, jobs.cost(entry.files.jobs)
    return msgspec.structs.asdict(entry.metrics) | {
        "experiment": entry.name,
        "benchmark": ranking.name,
        "hit_at_1_low": low,
        "hit_at_1_high": high,
        "behind_best": comparison and comparison.test.difference,
        "p_value": comparison and comparison.test.p_value,
        "prober_auroc": probe and probe.auroc,
        "prober_acceptance_rate": probe and probe.verdicts and probe.verdicts.acceptance_rate,
        "predict_seconds": cost.seconds,
        "predict_gpu_hours": cost.gpu_hours,
    }


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS):
        return "'" + value
    return f"{value:.6g}" if isinstance(value, float) else value
