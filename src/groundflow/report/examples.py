"""`examples.csv`: what one experiment did on each example of one benchmark."""

import json
from pathlib import Path
from typing import Any

from groundflow.data.examples import Example
from groundflow.data.jsonl import read_jsonl
from groundflow.data.predictions import Prediction
from groundflow.report.runs import read_predictions
from groundflow.report.spreadsheet import write_csv
from groundflow.scoring.misses import Miss, MissSorter
from groundflow.scoring.outcomes import Outcome

BOX = ("target_x0", "target_y0", "target_x1", "target_y1")
COLUMNS = (
    "id",
    "image",
    "instruction",
    "target",
    *BOX,
    "click_x",
    "click_y",
    "confidence",
    "outcome",
    "miss",
    "leaked",
)
OUTCOMES = {True: "hit", False: "miss", None: "no label"}


def write_examples(examples: Path, predictions: Path, outcomes: Path, out: Path) -> None:
    everything, judged = read_jsonl(examples, Example), read_jsonl(outcomes, Outcome)
    clicks = read_predictions(predictions, everything)
    misses = MissSorter(everything).sort(clicks, [outcome.hit for outcome in judged])
    write_csv(out / "examples.csv", COLUMNS, map(_row, everything, clicks, judged, misses))


def _row(example: Example, click: Prediction | None, outcome: Outcome, miss: Miss | None) -> dict[str, Any]:
    row: dict[str, Any] = {"id": example.id, "image": example.image, "instruction": example.instruction}
    if target := example.target:
        row["target"] = json.dumps(target.polygon or target.box) if target.box else "refusal"
        row.update(zip(BOX, target.box or (), strict=False))
    if click:
        row.update(click_x=click.x, click_y=click.y, confidence=click.confidence)
    return row | {"outcome": OUTCOMES[outcome.hit], "miss": miss, "leaked": "yes" if outcome.leaked else None}
