"""Hit rates, with 95% intervals that allow for examples sharing a screenshot."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import msgspec
import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float]
Z = NormalDist().inv_cdf(0.975)


class Tally(msgspec.Struct, kw_only=True):
    examples: int
    hits: int
    hit_at_1: float | None
    interval: Interval | None


def tally(hits: Sequence[bool], screenshots: Sequence[str]) -> Tally:
    """Wilson's interval, on as many independent examples as would give the clustered standard error."""
    count = len(hits)
    if not count:
        return Tally(examples=0, hits=0, hit_at_1=None, interval=None)
    rate = sum(hits) / count
    sums, sizes = cluster_sums(hits, screenshots)
    if 0 < rate < 1 and len(sizes) > 1:
        effective = rate * (1 - rate) / max(clustered_variance(sums, sizes), rate * (1 - rate) / count)
    else:
        # Nothing shows how alike a screenshot's examples are, so take them to be one.
        effective = count**2 / float(sizes @ sizes)
    return Tally(examples=count, hits=sum(hits), hit_at_1=rate, interval=_wilson(rate, effective))


def cluster_sums(values: Sequence[int], screenshots: Sequence[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each screenshot's sum of values, and its number of examples."""
    cluster = np.unique(screenshots, return_inverse=True)[1]
    return np.bincount(cluster, values).astype(np.int64), np.bincount(cluster)


def clustered_variance(sums: NDArray[np.int64], sizes: NDArray[np.int64]) -> float:
    """Of the mean over examples. Needs two screenshots."""
    residuals = sums - sizes * (sums.sum() / sizes.sum())
    return float(residuals @ residuals / sizes.sum() ** 2 * len(sizes) / (len(sizes) - 1))


def _wilson(rate: float, count: float) -> Interval:
    centre, scale = rate + Z**2 / (2 * count), 1 + Z**2 / count
    half = Z * math.sqrt(rate * (1 - rate) / count + Z**2 / (4 * count**2))
    return 0.0 if rate == 0 else (centre - half) / scale, 1.0 if rate == 1 else (centre + half) / scale
