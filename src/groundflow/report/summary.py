"""`summary.csv`, with a row for each experiment and benchmark, and `groups.csv`, which takes seeds together."""

from pathlib import Path
from typing import Any

import msgspec

from groundflow.report.experiments import Experiments
from groundflow.report.inputs import Evaluation
from groundflow.report.rankings import Ranking
from groundflow.report.records import JobRecords
from groundflow.report.runs import Group, Run
from groundflow.report.spreadsheet import write_csv
from groundflow.scoring.paired import paired_test

RUN_COLUMNS = (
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
    "group",
)
GROUP_COLUMNS = (
    "group",
    "benchmark",
    "runs",
    "examples",
    "hit_at_1",
    "hit_at_1_std",
    "hit_at_1_low",
    "hit_at_1_high",
    "hit_at_1_without_leaked",
    "behind_best",
    "p_value",
    "p_adjusted",
    "verdict",
    "collapsed_runs",
)


def write_summary(
    rankings: list[Ranking], refused: list[Evaluation], experiments: Experiments, jobs: JobRecords, path: Path
) -> None:
    rows = [_run_row(ranking, run, jobs) for ranking in rankings for run in ranking.runs]
    rows += [{"experiment": files.experiment, "benchmark": files.benchmark} for files in refused]
    for row in rows:
        name = row["experiment"]
        row.update(experiments.run_cells(name), group=experiments.group[name])
    write_csv(path, [*RUN_COLUMNS, *experiments.swept], rows)


def write_groups(rankings: list[Ranking], experiments: Experiments, path: Path) -> None:
    rows = [
        _group_row(ranking, group) | experiments.group_cells(group.runs[0].name)
        for ranking in rankings
        for group in ranking.groups
    ]
    write_csv(path, [*GROUP_COLUMNS, *experiments.swept_but_seeds], rows)


def _run_row(ranking: Ranking, run: Run, jobs: JobRecords) -> dict[str, Any]:
    low, high = run.metrics.interval or (None, None)
    best, probe, cost = ranking.runs[0], run.probe, jobs.cost(run.files.jobs)
    test = paired_test(best.outcomes, run.outcomes) if ranking.labelled and run is not best else None
    return msgspec.structs.asdict(run.metrics) | {
        "experiment": run.name,
        "benchmark": ranking.name,
        "leaked": "unknown" if run.metrics.training_data == "unknown" else run.metrics.leaked,
        "hit_at_1_low": low,
        "hit_at_1_high": high,
        "behind_best": test and test.difference,
        "p_value": test and test.p_value,
        "prober_auroc": probe and probe.auroc,
        "prober_acceptance_rate": probe and probe.verdicts and probe.verdicts.acceptance_rate,
        "predict_seconds": cost.seconds,
        "predict_gpu_hours": cost.gpu_hours,
    }


def _group_row(ranking: Ranking, group: Group) -> dict[str, Any]:
    row = {"group": group.name, "benchmark": ranking.name, "runs": len(group.runs), "collapsed_runs": group.collapsed}
    if not ranking.labelled:
        return row
    score, clean, comparison = group.score, group.score_without_leaked, ranking.against_best.get(group.name)
    return row | {
        "examples": score.examples,
        "hit_at_1": score.hit_at_1,
        "hit_at_1_std": score.std,
        "hit_at_1_low": score.interval[0],
        "hit_at_1_high": score.interval[1],
        "hit_at_1_without_leaked": clean and clean.hit_at_1,
        "behind_best": comparison and comparison.test.difference,
        "p_value": comparison and comparison.test.p_value,
        "p_adjusted": comparison and comparison.adjusted_p,
        "verdict": ranking.verdict(group),
    }
