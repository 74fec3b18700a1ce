"""Whether two experiments really differ on one benchmark."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from groundflow.scoring.intervals import Interval, cluster_sums, clustered_variance
from groundflow.scoring.outcomes import Outcome


class Difference(msgspec.Struct, frozen=True):
    examples: int
    difference: float
    """The first experiment's Hit@1 less the second's."""
    interval: Interval
    p_value: float
    only_a: int
    only_b: int


def paired_test(a: Sequence[Outcome], b: Sequence[Outcome]) -> Difference:
    """An exact two-sided sign-flip test over screenshots. With one example on each, it is McNemar's exact test."""
    if [one.id for one in a] != [one.id for one in b]:
        raise ValueError("a paired test needs the same examples in the same order")
    pairs = [(one, other) for one, other in zip(a, b, strict=True) if one.hit is not None]
    if not pairs:
        return Difference(0, 0.0, (-1.0, 1.0), 1.0, 0, 0)
    gains = [bool(one.hit) - bool(other.hit) for one, other in pairs]
    sums, sizes = cluster_sums(gains, [one.screenshot for one, _ in pairs])
    difference = sum(gains) / len(gains)
    half = stdtrit(len(sizes) - 1, 0.975) * math.sqrt(clustered_variance(sums, sizes)) if len(sizes) > 1 else 2
    interval = float(max(difference - half, -1)), float(min(difference + half, 1))
    return Difference(len(gains), difference, interval, _sign_flip_p(sums), gains.count(1), gains.count(-1))


def _sign_flip_p(sums: NDArray[np.int64]) -> float:
    """The chance of a total at least this far from zero, if each sum were as likely to have the other sign."""
    chances = np.ones(1)  # of each possible total of the positive sums
    for size in np.abs(sums[sums != 0]):
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    totals = 2 * np.arange(len(chances)) - (len(chances) - 1)
    return min(float(chances[np.abs(totals) >= abs(sums.sum())].sum()), 1.0)
