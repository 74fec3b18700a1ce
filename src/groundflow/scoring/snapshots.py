"""Hit@1 along a run."""

from pathlib import Path

from msgspec.structs import asdict

from groundflow.data.examples import Example
from groundflow.data.jsonl import iter_jsonl, write_json
from groundflow.data.predictions import Prediction
from groundflow.scoring.intervals import tally


def score_snapshots(examples: Path, predictions: Path, out: Path) -> None:
    """`predictions` has a folder `step-<n>` for each snapshot."""
    labelled = [(example, example.target) for example in iter_jsonl(examples, Example) if example.target]
    screenshots, scores = [example.screenshot for example, _ in labelled], {}
    for file in predictions.glob("step-*/predictions.jsonl"):
        clicks = {each.id: (each.x, each.y) for each in iter_jsonl(file, Prediction)}
        hits = [example.id in clicks and target.hit(*clicks[example.id]) for example, target in labelled]
        scores[int(file.parent.name.removeprefix("step-"))] = tally(hits, screenshots)
    snapshots = [{"step": step, **asdict(scores[step])} for step in sorted(scores)]
    write_json(out / "snapshots.json", {"version": 1, "snapshots": snapshots})
