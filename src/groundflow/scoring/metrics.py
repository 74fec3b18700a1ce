"""Scores predictions against a benchmark. Every labelled example counts, predicted or not."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Literal

import msgspec
import numpy as np

from groundflow.data.examples import Example
from groundflow.data.jsonl import iter_jsonl, read_jsonl, write_json, write_jsonl
from groundflow.data.predictions import Prediction
from groundflow.scoring.intervals import Tally, tally
from groundflow.scoring.leakage import Leaks
from groundflow.scoring.outcomes import Outcome

SIZE_TABLE = "target size"
SIZE_ROWS = {"under 16 px": 16, "16-32 px": 32, "32-64 px": 64, "64 px and over": np.inf}  # by the short side
COVERAGE_POINTS = 100


class CoveragePoint(msgspec.Struct):
    threshold: float
    coverage: float
    """The share of examples with a click at least this confident."""
    accuracy: float
    """Hit@1 on those."""


class Metrics(Tally, kw_only=True):
    version: int = 1
    screenshots: int
    unlabelled: int
    """Examples without a target, which are in no tally."""
    missing: int
    """Examples without a prediction. They are misses, even where a refusal would be right."""
    no_click: int
    unparsed: int = 0
    """The answers in `no_click` whose text could not be read. They are misses, even where a refusal would be right."""
    odd_boxes: int = 0
    """Examples whose box leaves the image or has no area. They count like any other."""
    chance: float | None
    """Hit@1 of a click anywhere on the screenshot."""
    leaked: int | None
    """Examples whose screenshot is in the training data. None where that is unknown, or an image is absent."""
    training_data: Literal["known", "unknown"] = "known"
    leaked_by_source: dict[str, int]
    hit_at_1_without_leaked: float | None
    without_leaked: Tally | None
    breakdowns: dict[str, dict[str, Tally]]
    means: dict[str, float]
    """The unweighted mean of each table's rows."""
    coverage: list[CoveragePoint]


def score(examples: Path, predictions: Path, leaks: Mapping[str, Path], out: Path, known_data: bool = True) -> None:
    """`leaks` holds each training source's `leaks.json`. Without `known_data`, the model may have had other data."""
    everything = read_jsonl(examples, Example)
    predicted = {prediction.id: prediction for prediction in iter_jsonl(predictions, Prediction)}
    leaked = {
        source: {match.sha256 for match in msgspec.json.decode(leaks[source].read_bytes(), type=Leaks).matches}
        for source in sorted(leaks)
    }
    outcomes = {one.id: _outcome(one, predicted.get(one.id), leaked.values()) for one in everything}
    write_jsonl(out / "outcomes.jsonl", outcomes.values())

    def count(some: list[Example]) -> Tally:
        return tally([bool(outcomes[one.id].hit) for one in some], [one.screenshot for one in some])

    labelled = [one for one in everything if one.target]
    answers = [predicted[one.id] for one in labelled if one.id in predicted]
    shares = [one.target.area(one.width, one.height) / (one.width * one.height) for one in labelled if one.target]
    breakdowns = {table: {row: count(some) for row, some in rows.items()} for table, rows in _tables(labelled).items()}
    # Of a model whose data is unknown, an overlap is worth showing, but the lack of one says nothing.
    checked = leaks and all(one.sha256 for one in everything) and (known_data or any(leaked.values()))
    clean = count([one for one in labelled if not outcomes[one.id].leaked]) if checked else None
    metrics = Metrics(
        **msgspec.structs.asdict(count(labelled)),
        screenshots=len({one.screenshot for one in everything}),
        unlabelled=len(everything) - len(labelled),
        missing=len(labelled) - len(answers),
        no_click=sum(answer.x is None for answer in answers),
        unparsed=sum(answer.unparsed is not None for answer in answers),
        odd_boxes=sum(one.has_odd_box for one in labelled),
        chance=fmean(shares) if shares else None,
        leaked=len(labelled) - clean.examples if clean and known_data else None,
        training_data="known" if known_data else "unknown",
        leaked_by_source={source: sum(one.sha256 in leaked[source] for one in labelled) for source in leaked if clean},
        hit_at_1_without_leaked=clean.hit_at_1 if clean else None,
        without_leaked=clean,
        breakdowns=breakdowns,
        means={table: fmean(row.hits / row.examples for row in rows.values()) for table, rows in breakdowns.items()},
        coverage=_coverage(answers, outcomes, len(labelled)),
    )
    write_json(out / "metrics.json", metrics)


def _outcome(example: Example, prediction: Prediction | None, leaked: Iterable[set[str]]) -> Outcome:
    prediction = prediction if prediction and prediction.unparsed is None else None
    hit = None if example.target is None else prediction is not None and example.target.hit(prediction.x, prediction.y)
    return Outcome(example.id, example.screenshot, hit, any(example.sha256 in digests for digests in leaked))


def _tables(examples: list[Example]) -> dict[str, dict[str, list[Example]]]:
    tables: dict[str, dict[str, list[Example]]] = defaultdict(lambda: defaultdict(list))
    by_size: dict[str, list[Example]] = {row: [] for row in SIZE_ROWS}
    for example in examples:
        for table, rows in example.groups.items():
            for row in rows:
                tables[table][row].append(example)
        if example.target and example.target.box:
            x0, y0, x1, y1 = example.target.box
            side = round(min(x1 - x0, y1 - y0), 3)
            by_size[next(row for row, limit in SIZE_ROWS.items() if side < limit)].append(example)
    result = {table: dict(sorted(rows.items())) for table, rows in tables.items()}
    if any(by_size.values()):
        result[SIZE_TABLE] = {row: some for row, some in by_size.items() if some}
    return result


def _coverage(answers: list[Prediction], outcomes: Mapping[str, Outcome], examples: int) -> list[CoveragePoint]:
    clicks = [answer for answer in answers if answer.x is not None and answer.confidence is not None]
    if not clicks:
        return []
    confidence = np.array([click.confidence for click in clicks])
    hit = np.array([outcomes[click.id].hit for click in clicks])
    levels = np.quantile(confidence, np.linspace(0, 1, COVERAGE_POINTS), method="nearest")
    return [
        CoveragePoint(level, float((confidence >= level).sum() / examples), float(hit[confidence >= level].mean()))
        for level in np.unique(levels)[::-1].tolist()
    ]
