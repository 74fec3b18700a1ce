import math
import random

import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from transformers import ClassifierFreeGuidanceLogitsProcessor

from groundflow.config.generation import Sampling
from groundflow.generation.guidance import conditions, guide
from groundflow.generation.sampling import draw, nucleus

scale = st.sampled_from([0.0, 1.0, 2.0]) | st.floats(-3, 8)
seed = st.integers(0, 1000)


def randn(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@given(scale, scale, seed)
def test_guidance_matches_its_formula(image_scale, text_scale, seed):
    logits = full, image_only, unconditional = randn(seed, 3, 2, 5)
    terms = conditions(image_scale, text_scale)
    by_condition = dict(zip([(True, True), (True, False), (False, False)], logits, strict=True))
    guided = guide(torch.cat([by_condition[term.image, term.instruction] for term in terms]), terms)
    for row in range(2):
        for token in range(5):
            f, i, u = (float(part[row, token]) for part in (full, image_only, unconditional))
            assert guided[row, token] == pytest.approx(u + image_scale * (i - u) + text_scale * (f - i), abs=1e-4)


@given(st.floats(1.01, 8), seed)
def test_equal_scales_are_transformers_doubled_batch(scale, seed):
    logits = randn(seed, 4, 5)
    expected = ClassifierFreeGuidanceLogitsProcessor(scale)(torch.zeros(2, 1), logits)
    torch.testing.assert_close(guide(logits, conditions(scale, scale)), expected, atol=1e-4, rtol=0)


def test_no_guidance_needs_one_pass():
    assert conditions(1, 1) == [(True, True, 1)]


@given(seed, st.floats(0.01, 1), st.integers(1, 10), st.floats(0.3, 3), st.sets(st.integers(0, 7), max_size=7))
def test_nucleus_matches_a_plain_loop(seed, top_p, min_tokens, temperature, banned):
    scores = randn(seed, 1, 8)
    scores[0, list(banned)] = -torch.inf
    weights = [math.exp(score / temperature) for score in scores[0].tolist()]
    kept, mass = [], 0.0
    for token in sorted(range(8), key=lambda token: -weights[token]):
        assume(top_p == 1 or abs(mass - top_p) > 1e-9)
        if mass < top_p or len(kept) < min_tokens:
            kept.append(token)
        mass += weights[token] / sum(weights)
    expected = [weights[token] / sum(weights[k] for k in kept) if token in kept else 0 for token in range(8)]
    settings = Sampling(temperature=temperature, top_p=top_p, min_tokens=min_tokens)
    assert nucleus(scores, settings)[0].tolist() == pytest.approx(expected)


def test_draws_follow_the_probabilities_whatever_zeros_lie_between():
    def draws(probabilities):
        rows = torch.tensor([probabilities], dtype=torch.float64).expand(4000, -1)
        return draw(rows, [random.Random(0)] * 4000)

    dense, sparse = draws([0.1, 0.6, 0.3]), draws([0, 0.1, 0, 0.6, 0, 0.3, 0])
    assert (dense.bincount() / 4000).tolist() == pytest.approx([0.1, 0.6, 0.3], abs=0.03)
    assert torch.equal(sparse, 2 * dense + 1)
