"""Classifier-free guidance, with a scale for the screenshot and a scale for the instruction."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Condition(NamedTuple):
    """What one forward pass is shown, and the weight of its logits."""

    image: bool
    instruction: bool
    weight: float


def conditions(image_scale: float, text_scale: float) -> list[Condition]:
    """unconditional + image_scale * (image only - unconditional) + text_scale * (full - image only), term by term.

    A term without weight needs no forward pass: equal scales leave two-way guidance, and scales of 1 the plain model.
    """
    terms = [
        Condition(image=True, instruction=True, weight=text_scale),
        Condition(image=True, instruction=False, weight=image_scale - text_scale),
        Condition(image=False, instruction=False, weight=1 - image_scale),
    ]
    return [term for term in terms if term.weight]


def guide(logits: Tensor, terms: Sequence[Condition]) -> Tensor:
    """[conditions * rows, tokens], one condition after another, to [rows, tokens].

    Normalising a condition's logits first would only shift each row of the result, so any subset of tokens will do.
    """
    by_condition = logits.float().chunk(len(terms))
    return torch.stack([term.weight * part for term, part in zip(terms, by_condition, strict=True)]).sum(0)
