"""Ranks a source's screened labels, the most doubted first."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import astuple

from groundflow.data.jsonl import iter_jsonl, write_json, write_jsonl
from groundflow.data.samples import Box, LabelScore, Sample
from groundflow.probing.results import DoubtedLabel, Doubts

LABELS = "labels.jsonl"
SHOWN = 24


def labels_of(sample: Sample) -> dict[int, tuple[str, Box]]:
    """The instruction and the box of each turn that has a target."""
    labels, instruction = {}, ""
    for number, turn in enumerate(sample.turns):
        if turn.role == "user":
            instruction = "".join(turn.parts).strip()
        elif turn.box:
            labels[number] = instruction, turn.box
    return labels


def rank_labels(samples: Path, shard_folders: Sequence[Path], out: Path) -> None:
    # An array, as a corpus has millions of labels.
    rows = (astuple(label) for folder in shard_folders for label in iter_jsonl(folder / LABELS, LabelScore))
    labels = np.fromiter(rows, [("record", np.int64), ("turn", np.int64), ("score", np.float64)])
    labels = labels[np.lexsort([labels["turn"], labels["record"], labels["score"]])]
    write_jsonl(out / LABELS, (LabelScore(*label.item()) for label in labels))

    records = set(labels["record"][:SHOWN].tolist())
    found = {sample.record: sample for sample in iter_jsonl(samples, Sample) if sample.record in records}
    shown = [
        DoubtedLabel(record, turn, score, found[record].image, *labels_of(found[record])[turn])
        for record, turn, score in labels[:SHOWN].tolist()
    ]
    write_json(out / "doubted.json", Doubts(labels=len(labels), most_doubted=shown))
