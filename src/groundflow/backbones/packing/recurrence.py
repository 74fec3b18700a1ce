"""A forest's runs laid out for layers that read from left to right, so that one gather serves them all."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groundflow.backbones.packing.bundles import PADDING, size_class
from groundflow.backbones.prompt import Prompt


def behind_history(prompts: Sequence[Prompt], history: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Rows for a causal convolution: each run behind the `history` rows that it may see, its trunk's end or `PADDING`.

    Gives each row's place in the forest, and the rows of the runs themselves: all trunks', and then all branches'.
    """
    nothing, start = np.full(history, PADDING), 0
    trunks, branches = [], []
    for prompt in prompts:
        trunk, *own = np.split(start + np.arange(len(prompt)), prompt.branch_starts)
        trunks.append(np.concatenate([nothing, trunk]))
        branches += [np.concatenate([trunks[-1][-history:], branch]) for branch in own]
        start += len(prompt)
    # Branches go first, so that their small gradients are summed before a trunk's own is added.
    runs = branches + trunks
    rows = np.split(np.arange(sum(map(len, runs))), np.cumsum([len(run) for run in runs[:-1]]))
    trunks_first = rows[len(branches) :] + rows[: len(branches)]
    return np.concatenate(runs), np.concatenate([each[history:] for each in trunks_first])


class PaddedRuns(NamedTuple):
    """Neighbouring runs as a batch, with a row for each."""

    rows: int
    chunk: int
    width: int
    """The length of a row, which is a whole number of chunks."""
    places: NDArray[np.int64]
    """Where the runs' tokens are in the flattened batch."""


def padded_runs(lengths: Sequence[int], longest_chunk: int) -> list[PaddedRuns]:
    """Runs share a batch if they are within a fifth of one another, or within one chunk: padding costs memory."""
    batches = []
    for _, group in groupby(lengths, key=lambda length: size_class(max(length, longest_chunk))):
        alike = np.array(list(group))
        chunk = min(longest_chunk, int(alike.max()))
        width = chunk * int(np.ceil(alike.max() / chunk))
        places = np.flatnonzero(np.arange(width) < alike[:, None])
        batches.append(PaddedRuns(len(alike), chunk, width, places))
    return batches
