"""A forest's branches laid out as padded batches, so that a few calls attend them all.

A bundle is some neighbouring branches of one prompt. It attends to its trunk and to itself, under a mask that keeps its
branches apart. Bundles are small, so memory and work grow with the number of branches, and not with its square.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groundflow.backbones.prompt import Prompt

# Or half the trunk, if that is more: each bundle takes a copy of its trunk's keys and values.
BUNDLE_TOKENS = 256
PADDING = -1


class Bundles(NamedTuple):
    """Each row holds places in the forest, and then `PADDING`."""

    queries: NDArray[np.int64]
    keys: NDArray[np.int64]


def size_class(length: int) -> int:
    """Lengths of one class are within a fifth of one another, and are worth padding to one length."""
    return math.floor(math.log(length, 1.2))


def bundle(prompts: Sequence[Prompt], key_multiple: int) -> list[Bundles]:
    """One batch for each size of bundle. Its keys are padded to a multiple of `key_multiple`."""
    by_size = defaultdict(list)
    for queries, keys in _bundles(prompts):
        by_size[size_class(len(queries)), size_class(len(keys))].append((queries, keys))
    columns = (zip(*alike, strict=True) for alike in by_size.values())
    return [Bundles(_padded(queries, 1), _padded(keys, key_multiple)) for queries, keys in columns]


def _bundles(prompts: Sequence[Prompt]) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    start = 0
    for prompt in prompts:
        trunk, *branches = prompt.run_lengths
        if branches:
            total = sum(branches)
            count = math.ceil(total / max(BUNDLE_TOKENS, trunk // 2))
            # Cut into even parts, each cut moved on to the start of a branch.
            edges = np.cumsum([0, *branches])
            cuts = np.unique(edges[edges.searchsorted(np.linspace(0, total, count + 1))])
            for queries in np.split(start + trunk + np.arange(total), cuts[1:-1]):
                yield queries, np.concatenate([start + np.arange(trunk), queries])
        start += len(prompt)


def _padded(rows: Sequence[NDArray[np.int64]], multiple: int) -> NDArray[np.int64]:
    padded = np.full((len(rows), math.ceil(max(map(len, rows)) / multiple) * multiple), PADDING)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded
