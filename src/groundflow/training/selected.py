"""Reading a selection, and repeating or thinning its sources by their weights. This imports no torch."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from groundflow.cache.digests import sha256_file, sha256_value
from groundflow.data.jsonl import IndexedJsonl
from groundflow.data.samples import Sample


class Selected(msgspec.Struct, frozen=True):
    source: int
    """By number, so that renaming a source trains nothing."""
    sample: Sample


class Selection:
    def __init__(self, folder: Path, weights: Sequence[float] = ()) -> None:
        """`weights` has one for each source. They are in no file of the selection, on which prefeatures rest."""
        self.folder, self.weights = folder, list(weights)
        self.records = IndexedJsonl(folder / "samples.jsonl", Selected)
        with np.load(folder / "selection.npz") as arrays:
            self.tokens, self.targets, held_out = arrays["tokens"], arrays["targets"], arrays["held_out"]
        self.not_held_out, self.validation = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        self.training = self._weighted() if weights else self.not_held_out
        """An epoch's records, each as often as it is used."""
        counts = {"records": len(self.training), "targets": int(self.targets[self.training].sum())}
        self.summary = json.loads((folder / "selection.json").read_bytes()) | {"training": counts}

    def fingerprint(self) -> str:
        files = [sha256_file(path) for path in (self.records.path, self.folder / "selection.npz")]
        return sha256_value([*files, *self.weights])

    def _weighted(self) -> NDArray[np.int64]:
        numbers = self.not_held_out
        starts = [
            bisect_left(numbers, source, key=lambda number: self.records[int(number)].source)
            for source in range(1, len(self.weights))
        ]
        by_source = zip(np.split(numbers, starts), self.weights, strict=True)
        return np.concatenate([part.repeat(_repeats(len(part), weight)) for part, weight in by_source])


def _repeats(records: int, weight: float) -> NDArray[np.int64]:
    """Uses of each record, `records * weight` in all. Raising the weight takes no use away."""
    each, rest = divmod(max(1, round(records * weight)), max(1, records))
    return each + (np.random.default_rng(0).permutation(records) < rest)
