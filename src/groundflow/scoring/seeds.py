"""One score for several runs that differ only in their seed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import stdtrit

from groundflow.scoring.intervals import Interval, Tally


class MeanScore(NamedTuple):
    examples: int
    hits: float
    hit_at_1: float
    std: float | None
    """The runs' sample standard deviation. None for one run."""
    interval: Interval
    """95%, over both screenshots and seeds."""


def mean_score(tallies: Sequence[Tally]) -> MeanScore:
    """The tallies must count the same examples, and at least one."""
    runs, examples = len(tallies), tallies[0].examples
    hits = sum(tally.hits for tally in tallies) / runs
    mean = hits / examples
    low, high = (sum(ends) / runs for ends in zip(*(each.interval or (0, 1) for each in tallies), strict=True))
    if runs == 1:
        return MeanScore(examples, hits, mean, None, (low, high))
    std = math.sqrt(sum((tally.hits - hits) ** 2 for tally in tallies) / (runs - 1)) / examples
    seeds = stdtrit(runs - 1, 0.975) * std / math.sqrt(runs)
    interval = max(mean - math.hypot(mean - low, seeds), 0.0), min(mean + math.hypot(high - mean, seeds), 1.0)
    return MeanScore(examples, hits, mean, std, interval)
