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
def test_copies_on_one_screenshot_do_not_narrow_wilsons_interval(hits, copies):
    ours = tally([number < hits for number in range(200)] * copies, [str(number) for number in range(200)] * copies)
    assert ours.interval == pytest.approx(tuple(stats.binomtest(hits, 200).proportion_ci(method="wilson")), abs=5e-4)


def test_the_interval_covers_the_true_rate_of_clustered_examples():
    rng = np.random.default_rng(0)
    screenshots = [str(number) for number in range(40) for _ in range(8)]
    draws = (rng.random(320) < rng.beta(1.5, 0.5, 40).repeat(8) for _ in range(500))
    intervals = [tally(hits.tolist(), screenshots).interval for hits in draws]
    assert 0.92 <= np.mean([low <= 0.75 <= high for low, high in intervals]) <= 0.98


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
