from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from groundflow.scoring.auroc import auroc
from groundflow.scoring.intervals import tally
from groundflow.scoring.outcomes import Outcome
from groundflow.scoring.paired import paired_test


def outcomes(hits, screenshots):
    return [Outcome(str(id), str(shot), hit) for id, (hit, shot) in enumerate(zip(hits, screenshots, strict=True))]


@pytest.mark.parametrize("hits", [0, 140, 200])
@pytest.mark.parametrize("copies", [1, 5])
def test_copies_on_one_screenshot_do_not_narrow_the_exact_interval(hits, copies):
    ours = tally([number < hits for number in range(200)] * copies, [str(number) for number in range(200)] * copies)
    assert ours.interval == pytest.approx(tuple(stats.binomtest(hits, 200).proportion_ci(method="exact")), abs=5e-4)


@pytest.mark.parametrize("screenshots", [3, 5, 10, 30, 100, 500])
def test_the_interval_covers_the_true_rate_of_clustered_examples(screenshots):
    rng, draws = np.random.default_rng(0), 400

    def covers(rate, correlation):
        sizes, spread = rng.geometric(0.25, screenshots), 1 / correlation - 1
        chances = rng.beta(rate * spread, (1 - rate) * spread, screenshots).repeat(sizes)
        low, high = tally((rng.random(len(chances)) < chances).tolist(), np.arange(screenshots).repeat(sizes)).interval
        return low <= rate <= high

    for case in product((0.05, 0.5), (0.01, 0.4, 0.9)):
        assert np.mean([covers(*case) for _ in range(draws)]) >= 0.93, case


def test_a_first_hit_does_not_lower_the_intervals_top():
    screenshots = ["a"] * 5 + ["b"] * 5 + ["c"] * 4
    tops = [tally([number < hits for number in range(14)], screenshots).interval[1] for hits in range(15)]
    assert tops == sorted(tops)


def test_many_independent_examples_are_not_taken_for_few():
    hits = (np.random.default_rng(0).random(2500) < 0.5).tolist()
    low, high = tally(hits, np.arange(500).repeat(5)).interval
    assert high - low < 1.1 * 2 * 1.96 * 0.5 / 50


def test_with_one_example_a_screenshot_the_paired_test_is_mcnemars():
    a, b = [True] * 12 + [False] * 4 + [True] * 24, [False] * 12 + [True] * 28
    result = paired_test(outcomes(a, range(40)), outcomes(b, range(40)))
    assert (result.difference, result.only_a, result.only_b) == (0.2, 12, 4)
    assert result.p_value == pytest.approx(stats.binomtest(12, 16).pvalue)
    assert result.interval == pytest.approx(tuple(stats.ttest_rel(np.float64(a), np.float64(b)).confidence_interval()))


@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(0, 5)), min_size=1, max_size=25))
def test_the_paired_test_flips_whole_screenshots(cases):
    a, b, screenshots = zip(*cases, strict=True)
    sums = [sum(one - other for one, other, where in cases if where == shot) for shot in range(6)]
    extreme = [abs(np.dot(signs, sums)) >= abs(sum(sums)) for signs in product((-1, 1), repeat=6)]
    assert paired_test(outcomes(a, screenshots), outcomes(b, screenshots)).p_value == pytest.approx(np.mean(extreme))


def test_auroc_counts_ties_as_half_and_resamples_screenshots():
    right = [True, False] * 30
    scores = np.round(np.random.default_rng(0).normal(right)).tolist()
    result = auroc(scores, right, range(60))
    assert result.value == pytest.approx(stats.mannwhitneyu(scores[::2], scores[1::2]).statistic / 900)
    assert 0.5 < result.interval[0] < result.value < result.interval[1] < 1
    assert auroc(scores * 4, right * 4, [*range(60)] * 4) == result
