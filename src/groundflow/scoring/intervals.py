"""Hit rates, with 95% intervals that allow for examples sharing a screenshot."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

Interval = tuple[float, float]
# The weight, in screenshots, of the assumption that a screenshot's examples are all hit or all missed.
CAUTION = 1


class Tally(msgspec.Struct, kw_only=True):
    examples: int
    hits: int
    hit_at_1: float | None
    interval: Interval | None


def tally(hits: Sequence[bool], screenshots: Sequence[str]) -> Tally:
    """The exact binomial (Clopper-Pearson) interval, on as many independent examples as these are worth."""
    count = len(hits)
    if not count:
        return Tally(examples=0, hits=0, hit_at_1=None, interval=None)
    rate = sum(hits) / count
    worth = _effective_count(*cluster_sums(hits, screenshots))
    low = betaincinv(rate * worth, (1 - rate) * worth + 1, 0.025) if rate > 0 else 0
    high = betaincinv(rate * worth + 1, (1 - rate) * worth, 0.975) if rate < 1 else 1
    return Tally(examples=count, hits=sum(hits), hit_at_1=rate, interval=(float(low), float(high)))


def cluster_sums(values: Sequence[int], screenshots: Sequence[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each screenshot's sum of values, and its number of examples."""
    cluster = np.unique(screenshots, return_inverse=True)[1]
    return np.bincount(cluster, values).astype(np.int64), np.bincount(cluster)


def clustered_variance(sums: NDArray[np.int64], sizes: NDArray[np.int64]) -> float:
    """The variance of the mean over examples. Needs two screenshots."""
    residuals = sums - sizes * (sums.sum() / sizes.sum())
    return float(residuals @ residuals / sizes.sum() ** 2 * len(sizes) / (len(sizes) - 1))


def _effective_count(sums: NDArray[np.int64], sizes: NDArray[np.int64]) -> float:
    """From all the examples, where they are independent, down to about one for each screenshot."""
    count, rate = float(sizes.sum()), float(sums.sum() / sizes.sum())
    fewest = count**2 / float(sizes @ sizes)
    # Few screenshots, or few hits or misses, show little of how alike a screenshot's examples are.
    evidence = (fewest - 1) * min(rate, 1 - rate)
    if not evidence:
        return fewest
    worst = count / fewest
    measured = min(max(clustered_variance(sums, sizes) * count / (rate * (1 - rate)), 1), worst)
    return count * (evidence + CAUTION) / (measured * evidence + worst * CAUTION)
