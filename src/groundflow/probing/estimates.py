"""What follows from the prober's verdicts, given the errors that its audit measured."""

from collections.abc import Sequence
from itertools import compress, product
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from groundflow.probing.results import RIGHT, WRONG, ProberAudit, Rate
from groundflow.scoring.intervals import tally

WIDEST_INTERVAL = 0.75
HIT_RATES = np.linspace(0, 1, 1001)


class Estimate(NamedTuple):
    value: float | None = None
    interval: tuple[float, float] | None = None
    withheld: str | None = None


def rate_of(events: Sequence[bool], screenshots: Sequence[str]) -> Rate:
    counted = tally(events, screenshots)
    assert counted.hit_at_1 is not None and counted.interval
    return Rate(counted.examples, counted.hit_at_1, counted.interval)


def estimate_hit_at_1(accepted: Sequence[bool | None], screenshots: Sequence[str], audit: ProberAudit) -> Estimate:
    """From each example's verdict. None stands for no click, which is a miss.

    Of clicks that hit at the rate p, the prober accepts p * (its rate on right clicks) + (1 - p) * (its rate on wrong
    ones). A model's mix of kinds of click is unknown, so the interval holds every p that some mix would explain.
    """
    if not accepted:
        return Estimate()
    has_click = [verdict is not None for verdict in accepted]
    clicked = rate_of(has_click, screenshots)
    if not clicked.rate:
        return Estimate(0.0, clicked.interval)
    seen = rate_of(list(map(bool, compress(accepted, has_click))), list(compress(screenshots, has_click)))
    rights, wrongs = ([audit.accepted[kind] for kind in kinds if kind in audit.accepted] for kinds in (RIGHT, WRONG))
    bounds = np.array([_surplus(seen, right, wrong) for right, wrong in product(rights, wrongs)])
    possible = HIT_RATES[(bounds[:, 0].min(0) <= 0) & (bounds[:, 1].max(0) >= 0)]
    if not len(possible):
        return Estimate(withheld="No Hit@1 explains these verdicts, so the audit's examples are unlike these.")
    right, wrong = (fmean(each.rate for each in rates) for rates in (rights, wrongs))
    if possible[-1] - possible[0] > WIDEST_INTERVAL or right <= wrong:
        return Estimate(withheld="The prober errs too often, or too few clicks were audited and probed.")
    # Which examples got a click is a matter of chance too.
    low, high = clicked.interval if clicked.rate < 1 else (1, 1)
    value = np.clip((seen.rate - wrong) / (right - wrong), possible[0], possible[-1])
    return Estimate(float(value * clicked.rate), (float(possible[0] * low), float(possible[-1] * high)))


def _surplus(seen: Rate, right: Rate, wrong: Rate) -> tuple[np.ndarray, np.ndarray]:
    """For each hit rate, 95% bounds on the acceptance seen less the acceptance expected.

    The distances from each rate to the ends of its own interval add as independent errors do.
    """
    weights = (np.ones_like(HIT_RATES), -HIT_RATES, HIT_RATES - 1)
    terms = list(zip(weights, (seen, right, wrong), strict=True))
    surplus = sum(weight * each.rate for weight, each in terms)
    errors = np.array([[weight * (end - each.rate) for end in each.interval] for weight, each in terms])
    return surplus - np.linalg.norm(errors.min(1), axis=0), surplus + np.linalg.norm(errors.max(1), axis=0)


def are_mostly_label_errors(suspects: int, misses: int, audit: ProberAudit) -> bool:
    """Whether the prober's own errors, at their worst, would make under half as many suspects of so many misses."""
    worst = max((each.interval[1] for each in audit.false_label_errors.values()), default=1)
    return bool(2 * binom.ppf(0.95, misses, worst) < suspects)
