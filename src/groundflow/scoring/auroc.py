"""How well scores tell right from wrong."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000


class Auroc(NamedTuple):
    value: float
    interval: tuple[float, float]
    """95%, from resampling whole screenshots."""


def auroc(scores: Sequence[float], right: Sequence[bool], screenshots: Sequence[Hashable]) -> Auroc:
    """The chance that a right case outscores a wrong one, ties counting half. Needs a case of each kind."""
    is_right = np.asarray(right, bool)
    if is_right.all() or not is_right.any():
        raise ValueError("AUROC needs both right and wrong cases")
    level = np.unique(scores, return_inverse=True)[1]
    numbers = {screenshot: number for number, screenshot in enumerate(dict.fromkeys(screenshots))}
    cluster = np.array([numbers[screenshot] for screenshot in screenshots])

    def area(weights: NDArray[np.int64]) -> float:
        rights, wrongs = np.bincount(level, weights * is_right), np.bincount(level, weights * ~is_right)
        pairs = rights.sum() * wrongs.sum()
        return float(rights @ (np.cumsum(wrongs) - wrongs / 2) / pairs) if pairs else np.nan

    value = area(np.ones_like(cluster))
    if len(numbers) == 1:
        return Auroc(value, (0.0, 1.0))
    rng = np.random.default_rng(0)
    even = np.full(len(numbers), 1 / len(numbers))
    resampled = [area(rng.multinomial(len(numbers), even)[cluster]) for _ in range(RESAMPLES)]
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return Auroc(value, (float(low), float(high)))
