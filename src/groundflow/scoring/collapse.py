"""Whether a model has collapsed: its masks are empty, or its click does not depend on the instruction."""

from collections.abc import Sequence
from enum import StrEnum
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from groundflow.data.examples import Example
from groundflow.data.predictions import Prediction
from groundflow.scoring.misses import covers_centre, has_empty_mask

SHARE = 0.8
"""A model has collapsed if this share of its masks is empty, or of its pairs of clicks is alike."""
FEWEST_PAIRS = 3
SAME_PLACE = 0.01
"""Two clicks are alike within this share of the screenshot's width and height."""


class Collapse(StrEnum):
    EMPTY_MASKS = "nearly every mask is empty"
    ONE_CLICK = "nearly every instruction gets the same click"


class CollapseCheck:
    """Looks at pairs of examples that ask for different things, and so should get different clicks."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.answerable = [n for n, one in enumerate(examples) if one.target is None or one.target.box]
        self.sizes = np.array([(one.width, one.height) for one in examples]).reshape(-1, 2)
        order = sorted(self.answerable, key=lambda n: examples[n].screenshot)
        pairs = [(a, b) for a, b in pairwise(order) if _differ(examples[a], examples[b])]
        # A model that ignores the instruction may still click another place on each screenshot.
        together = [(a, b) for a, b in pairs if examples[a].screenshot == examples[b].screenshot]
        self.pairs = [np.array(some) for some in (pairs, together) if len(some) >= FEWEST_PAIRS]

    def collapse(self, predictions: Sequence[Prediction | None], hits: Sequence[bool | None]) -> Collapse | None:
        """Both are in the order of the examples."""
        empty = sum(has_empty_mask(one) for n in self.answerable if (one := predictions[n]))
        if empty and empty >= SHARE * len(self.answerable):
            return Collapse.EMPTY_MASKS
        clicks = np.array([(one.x, one.y) if one else (None, None) for one in predictions], float)
        right = np.array(hits, bool)
        if any(self._share_alike(pairs[:, 0], pairs[:, 1], clicks, right) >= SHARE for pairs in self.pairs):
            return Collapse.ONE_CLICK
        return None

    def _share_alike(self, a: NDArray, b: NDArray, clicks: NDArray, right: NDArray) -> float:
        """Where screenshots differ in size, the one click may be fixed in pixels or as a share of each side."""
        shares = clicks / self.sizes
        gaps = (clicks[a] - clicks[b]) / self.sizes[a], shares[a] - shares[b]
        alike = (np.abs(gaps) <= SAME_PLACE).all(axis=2).any(axis=0)
        return float((alike & ~(right[a] & right[b])).mean())


def _differ(a: Example, b: Example) -> bool:
    same_place = a.target and b.target and (covers_centre(a.target, b.target) or covers_centre(b.target, a.target))
    return a.instruction != b.instruction and not same_place
