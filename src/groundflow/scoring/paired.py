"""Whether two experiments really differ on one benchmark: two runs, or two groups of runs that differ in their seed."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import stdtrit

from groundflow.scoring.intervals import Interval, cluster_sums, clustered_variance
from groundflow.scoring.outcomes import Outcome

Run = Sequence[Outcome]
Noise = tuple[float, float]
"""A variance of the difference, and its degrees of freedom."""

LEAST_P = 1e-15


class Difference(msgspec.Struct, frozen=True):
    examples: int
    difference: float
    """The first experiment's Hit@1 less the second's."""
    interval: Interval
    p_value: float
    only_a: float
    """Examples that only the first hits. Of groups, the mean over pairs of runs."""
    only_b: float


def paired_test(a: Run, b: Run) -> Difference:
    """An exact two-sided sign-flip test over screenshots. With one example on each, it is McNemar's exact test."""
    return compare_groups([a], [b])


def compare_groups(a: Sequence[Run], b: Sequence[Run], *, seeded: bool = True) -> Difference:
    """Counts the noise of the screenshots, and of the seeds where either group has several.

    A lone run is taken to vary with its seed as the other group does. Pass `seeded=False` where it has no seed.
    """
    ids = [one.id for one in a[0]]
    if any([one.id for one in run] != ids for run in (*a[1:], *b)):
        raise ValueError("a paired test needs the same examples in the same order")
    screenshots = [one.screenshot for one in a[0] if one.hit is not None]
    if not screenshots:
        return Difference(0, 0.0, (-1.0, 1.0), 1.0, 0, 0)
    first, second = (np.array([[one.hit for one in run if one.hit is not None] for run in runs]) for runs in (a, b))
    # Differences of the groups' means, scaled to whole numbers for the exact test.
    scale = math.lcm(len(a), len(b))
    gains = scale // len(a) * first.sum(axis=0) - scale // len(b) * second.sum(axis=0)
    sums, sizes = cluster_sums(gains.tolist(), screenshots)
    difference, p, margin = float(gains.mean() / scale), _sign_flip_p(sums), 2.0
    if len(sizes) > 1:
        noises = [(clustered_variance(sums, sizes) / scale**2, len(sizes) - 1.0)]
        if len(a) > 1 or len(b) > 1:
            noises += _seed_noises(first.mean(axis=1), second.mean(axis=1), seeded)
            p = max(p, _p_of_margin(abs(difference), noises))
        margin = _margin(0.05, noises)
    interval = max(difference - margin, -1.0), min(difference + margin, 1.0)
    in_a, in_b = first.mean(axis=0), second.mean(axis=0)
    return Difference(len(gains), difference, interval, p, float(in_a @ (1 - in_b)), float(in_b @ (1 - in_a)))


def _seed_noises(a: NDArray[np.float64], b: NDArray[np.float64], seeded: bool) -> list[Noise]:
    """From each run's Hit@1."""
    lone = seeded and min(len(a), len(b)) == 1
    return [(float(rates.var(ddof=1)) * (1 / len(rates) + lone), len(rates) - 1) for rates in (a, b) if len(rates) > 1]


def _margin(p: float, noises: list[Noise]) -> float:
    """The difference that chance exceeds with probability `p` at most.

    Each noise keeps its own t, as in Banerjee's test. Welch's pooled degrees of freedom would let a steady group, or a
    thousand screenshots, vouch for an unsteady group's three seeds, and so err more often than `p`.
    """
    return math.sqrt(sum(stdtrit(freedom, p / 2) ** 2 * variance for variance, freedom in noises))


def _p_of_margin(margin: float, noises: list[Noise]) -> float:
    if _margin(LEAST_P, noises) <= margin:
        return LEAST_P
    if _margin(1, noises) >= margin:
        return 1.0
    return math.exp(brentq(lambda log_p: _margin(math.exp(log_p), noises) - margin, math.log(LEAST_P), 0))


def _sign_flip_p(sums: NDArray[np.int64]) -> float:
    """The chance of a total at least this far from zero, if each sum were as likely to have the other sign."""
    sizes = np.sort(np.abs(sums[sums != 0]))
    chances = np.zeros(sizes.sum() + 1)  # of each possible total of the positive sums
    chances[0] = 1
    for size, most in zip(sizes.tolist(), sizes.cumsum().tolist(), strict=True):
        possible = chances[: most + 1]
        possible[size:] += possible[:-size]
        possible /= 2
    totals = 2 * np.arange(len(chances)) - (len(chances) - 1)
    return min(float(chances[np.abs(totals) >= abs(sums.sum())].sum()), 1.0)
