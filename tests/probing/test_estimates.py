"""The statistics, on simulated probers whose error rates are known."""

import numpy as np
import pytest

from groundflow.probing.estimates import are_mostly_label_errors, estimate_hit_at_1, rate_of
from groundflow.probing.results import RIGHT, WRONG, ProberAudit

# How often each kind of click is accepted.
GOOD = dict(zip(RIGHT + WRONG, (0.9, 0.85, 0.08, 0.25, 0.02), strict=True))
POOR = dict(zip(RIGHT + WRONG, (0.7, 0.7, 0.3, 0.3, 0.3), strict=True))
RUNS = 100


def screenshots(count, sharing=1):
    return [str(number // sharing) for number in range(count)]


def audited(rates, count, rng):
    accepted = {kind: rng.random(count) < rate for kind, rate in rates.items()}
    return ProberAudit(
        probe="transcript",
        trusted=True,
        accepted={kind: rate_of(each.tolist(), screenshots(count)) for kind, each in accepted.items()},
        false_label_errors={
            kind: rate_of((accepted[kind] & ~accepted["middle"]).tolist(), screenshots(count)) for kind in WRONG
        },
    )


@pytest.mark.parametrize("truth", [0.1, 0.45, 0.85])
@pytest.mark.parametrize(
    ("rates", "mistake", "sharing", "clicked"),
    [(GOOD, "near miss", 1, 1), (GOOD, "nothing", 4, 0.9), (POOR, "other element", 1, 1)],
)
def test_the_interval_covers_the_truth(rates, mistake, sharing, clicked, truth):
    rng, covered = np.random.default_rng(0), []
    for _ in range(RUNS):
        hits = (rng.random(300 // sharing) < truth / clicked).repeat(sharing)
        verdicts = rng.random(300) < np.where(hits, rates["off-centre"], rates[mistake])
        accepted = [bool(verdict) if rng.random() < clicked else None for verdict in verdicts]
        found = estimate_hit_at_1(accepted, screenshots(300, sharing), audited(rates, 200, rng))
        if found.interval:
            assert found.interval[0] <= found.value <= found.interval[1]
            covered.append(found.interval[0] <= truth <= found.interval[1])
    assert len(covered) > 0.9 * RUNS and np.mean(covered) >= 0.93


def test_the_estimate_is_corrected_for_the_probers_errors():
    audit = audited(POOR, 20_000, np.random.default_rng(0))
    found = estimate_hit_at_1([True] * 3400 + [False] * 6600, screenshots(10_000), audit)
    assert found.value == pytest.approx(0.1, abs=0.02)
    assert found.interval[1] - found.interval[0] < 0.1


def test_there_is_no_estimate_where_nothing_can_be_said():
    rng = np.random.default_rng(0)
    vague = estimate_hit_at_1([True, False] * 10, screenshots(20), audited(POOR, 15, rng))
    impossible = estimate_hit_at_1([True] * 500, screenshots(500), audited(POOR, 500, rng))
    assert vague[:2] == impossible[:2] == (None, None)
    assert "too few" in vague.withheld and "unlike" in impossible.withheld
    assert estimate_hit_at_1([None] * 50, screenshots(50), audited(GOOD, 50, rng)).value == 0


@pytest.mark.parametrize(("rates", "wrong_labels", "named"), [(GOOD, 0, False), (POOR, 10, False), (GOOD, 90, True)])
def test_labels_are_named_only_where_most_such_claims_are_right(rates, wrong_labels, named):
    rng, decisions = np.random.default_rng(0), []
    for _ in range(RUNS):
        false = rng.binomial(100, rates["near miss"] * (1 - rates["middle"]))
        true = rng.binomial(wrong_labels, rates["middle"] * (1 - rates["other element"]))
        decisions.append(are_mostly_label_errors(false + true, 100 + wrong_labels, audited(rates, 300, rng)))
    assert np.mean(decisions) == pytest.approx(int(named), abs=0.05)
