"""The decoding loop: constrain, score the allowed tokens, guide, choose."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import torch

from groundflow.backbones.writer import Decoding, logits_of
from groundflow.config.generation import Sampling
from groundflow.errors import UserError
from groundflow.generation.forms import Reading
from groundflow.generation.grammar import Grammar, Result
from groundflow.generation.guidance import Condition, guide
from groundflow.generation.sampling import draw, nucleus


class Answer(NamedTuple):
    tokens: list[int]
    probabilities: list[float]
    """Each token's probability among those allowed, after guidance and before temperature."""
    reading: Reading
    stating: slice
    """The tokens that state the point."""


def decode(
    decodings: Sequence[Decoding],
    head: torch.Tensor,
    grammar: Grammar,
    terms: Sequence[Condition],
    sampling: Sampling | None,
    streams: Sequence[random.Random],
) -> list[Answer]:
    """The rows of `decodings`, taken together, hold every question under the first condition, then the next."""
    rows = range(sum(len(decoding.states) for decoding in decodings) // len(terms))
    tokens: list[list[int]] = [[] for _ in rows]
    probabilities: list[list[float]] = [[] for _ in rows]
    results: dict[int, Result] = {}
    while True:
        unfinished = [row for row in rows if row not in results]
        written = torch.tensor([tokens[row] for row in unfinished], dtype=torch.long, device=head.device)
        allowed = grammar.allowed(written, len(head))
        candidates = allowed.any(0).nonzero()[:, 0]
        logits = logits_of(torch.cat([decoding.states for decoding in decodings]), head, candidates)
        scores = guide(logits, terms)[unfinished]
        if not scores.isfinite().all():
            raise UserError("The generator's logits are not finite. Check its weights, `precision` and `guidance`.")
        scores = scores.masked_fill(~allowed[:, candidates], -torch.inf)
        if sampling is None:
            chosen = scores.argmax(-1)
        else:
            chosen = draw(nucleus(scores, sampling), [streams[row] for row in unfinished])

        shares = scores.softmax(-1).gather(1, chosen[:, None])[:, 0]
        for row, token, share in zip(unfinished, candidates[chosen].tolist(), shares.tolist(), strict=True):
            tokens[row].append(token)
            probabilities[row].append(share)
            if result := grammar.read(tokens[row]):
                results[row] = result
        if len(results) == len(rows):
            return [Answer(tokens[row], probabilities[row], *results[row]) for row in rows]

        # A finished row repeats its last token, so that the batch keeps its shape.
        latest = written.new_tensor([answer[-1] for answer in tokens] * len(terms))
        for decoding, part in zip(decodings, latest.chunk(len(decodings)), strict=True):
            decoding.advance(part)
