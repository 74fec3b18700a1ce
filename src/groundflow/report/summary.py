"""`summary.csv`: a row for each experiment and benchmark."""

import csv
from io import StringIO
from pathlib import Path
from typing import Any

import msgspec

from groundflow.report.runs import Runs
from groundflow.report.standings import Entry, Standing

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


def write_summary(standings: list[Standing], runs: Runs, path: Path) -> None:
    writer = csv.writer(buffer := StringIO())
    writer.writerow(COLUMNS)
    for standing in standings:
        for entry in standing.entries:
            row = _row(standing, entry, runs)
            writer.writerow(_cell(row[column]) for column in COLUMNS)
    text = buffer.getvalue()
    # Excel reads UTF-8 only after a byte-order mark, which plain CSV readers trip on: so only where it is needed.
    path.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _row(standing: Standing, entry: Entry, runs: Runs) -> dict[str, Any]:
    low, high = entry.metrics.interval or (None, None)
    duel, probe, cost = standing.against_best(entry), entry.probe, runs.cost(entry.files.jobs)
    return msgspec.structs.asdict(entry.metrics) | {
        "experiment": entry.name,
        "benchmark": standing.name,
        "hit_at_1_low": low,
        "hit_at_1_high": high,
        "behind_best": duel and duel.test.difference,
        "p_value": duel and duel.test.p_value,
        "prober_auroc": probe and probe.auroc,
        "prober_acceptance_rate": probe and probe.verdicts and probe.verdicts.acceptance_rate,
        "predict_seconds": cost.seconds,
        "predict_gpu_hours": cost.gpu_hours,
    }


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS):
        return "'" + value
    return f"{value:.6g}" if isinstance(value, float) else value
