"""Comparisons of groups of seeds, against known answers and by simulation."""

from itertools import combinations
from math import comb

import numpy as np
import pytest
from scipy import stats

from groundflow.scoring.intervals import tally
from groundflow.scoring.outcomes import Outcome
from groundflow.scoring.paired import compare_groups
from groundflow.scoring.seeds import mean_score


def as_runs(hits, on_each=1):
    both = [[Outcome(str(n), str(n // on_each), hit) for hit in (False, True)] for n in range(len(hits[0]))]
    return [[pair[hit] for pair, hit in zip(both, run, strict=True)] for run in np.asarray(hits).tolist()]


def draw_groups(rng, seeds, spreads, screenshots=60, on_each=2, skills=None):
    """A screenshot is hard for all groups, and suits some more than others. A seed moves all of its run's chances."""
    hardness = rng.normal(size=screenshots)
    groups = []
    for count, spread, skill in zip(seeds, spreads, skills or [0] * len(seeds), strict=True):
        ease = (skill + hardness + 0.5 * rng.normal(size=screenshots)).repeat(on_each)
        noise = spread * rng.normal(size=(count, 1)) + 0.5 * rng.normal(size=(count, len(ease)))
        groups.append(as_runs(ease + noise > 0, on_each))
    return groups


def any_called_different(groups):
    return any(compare_groups(a, b).p_value * comb(len(groups), 2) < 0.05 for a, b in combinations(groups, 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seeds", "spreads", "screenshots", "trials"),
    [
        ((1, 1), (0, 0), 200, 4000),
        ((3, 3), (0, 0), 200, 500),
        ((2, 2), (0.3, 0.3), 200, 500),
        ((3, 3), (0.3, 0.3), 200, 500),
        ((3, 3), (1, 1), 200, 500),
        ((5, 5), (1, 1), 200, 500),
        ((3, 3), (0.3, 0.3), 4, 500),
        ((1, 3), (0.5, 0.5), 200, 4000),
        ((2, 5), (0.5, 0.5), 200, 500),
        ((3, 3), (0.5, 0), 200, 4000),
        ((2, 5), (0.5, 0.1), 200, 500),
        ((3,) * 4, (0.3,) * 4, 60, 500),
    ],
    ids=str,
)
def test_equal_groups_are_called_different_at_most_one_time_in_twenty(seeds, spreads, screenshots, trials):
    """The cases that come closest to the limit need more trials to be told from it."""
    rng = np.random.default_rng(0)
    rate = np.mean([any_called_different(draw_groups(rng, seeds, spreads, screenshots)) for _ in range(trials)])
    print(f"called different: {rate:.1%}")
    assert rate <= 0.05


def test_a_real_difference_is_found_and_screenshots_alone_would_find_false_ones():
    rng = np.random.default_rng(0)
    unequal = [draw_groups(rng, (3, 3), (0.05, 0.05), 300, skills=(0.4, 0)) for _ in range(40)]
    assert np.mean([any_called_different(groups) for groups in unequal]) > 0.8
    equal = [draw_groups(rng, (3, 3), (0.5, 0.5), 300) for _ in range(40)]
    assert np.mean([any_called_different([a[:1], b[:1]]) for a, b in equal]) > 0.5
    assert np.mean([any_called_different(groups) for groups in equal]) < 0.15


def test_with_very_many_screenshots_and_a_steady_second_group_it_is_students_test():
    a, b = np.array([0.5, 0.6, 0.8]), np.array([0.3, 0.3, 0.3])
    result = compare_groups(*(as_runs(np.arange(10_000) < 10_000 * rates[:, None]) for rates in (a, b)))
    theirs = stats.ttest_1samp(a - 0.3, 0)
    assert (result.p_value, *result.interval) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()), abs=2e-3)


def test_seeds_that_agree_do_not_make_up_for_few_screenshots():
    assert compare_groups(as_runs([[True] * 3] * 5), as_runs([[False] * 3] * 5)).p_value == 0.25


def test_a_lone_run_is_less_certain_where_it_has_a_seed():
    group, lone = as_runs(np.arange(200) < np.array([[150], [160], [170]])), as_runs([np.arange(200) < 120])
    assert compare_groups(group, lone, seeded=False).p_value < 0.05 < compare_groups(group, lone).p_value


def test_a_groups_interval_widens_with_its_seeds_spread():
    def interval(*hits):
        return mean_score([tally([n < most for n in range(100)], [*map(str, range(100))]) for most in hits]).interval

    assert interval(60, 60, 60) == pytest.approx(interval(60))
    assert interval(50, 60, 70)[0] < stats.t.interval(0.95, 2, 0.6, 0.1 / 3**0.5)[0] < interval(60)[0]


@pytest.mark.slow
@pytest.mark.parametrize(("seeds", "least"), [(3, 0.7), (5, 0.9)])
def test_five_points_are_usually_found_on_a_benchmark_of_the_usual_size(seeds, least):
    rng = np.random.default_rng(0)
    draws = (draw_groups(rng, (seeds, seeds), (0.01, 0.01), 1581, 1, skills=(0.155, 0)) for _ in range(100))
    tests = [compare_groups(*groups) for groups in draws]
    found = np.mean([test.p_value < 0.05 for test in tests])
    print(f"found: {found:.0%}")
    assert np.mean([test.difference for test in tests]) == pytest.approx(0.05, abs=0.003)
    assert found >= least
