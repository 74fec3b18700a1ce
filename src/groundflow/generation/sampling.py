"""Nucleus sampling whose draws belong to a question, and not to its batch or its place in a run."""

import hashlib
import random
from collections.abc import Sequence

import torch
from PIL.Image import Image
from torch import Tensor
from transformers import TemperatureLogitsWarper, TopPLogitsWarper

from groundflow.config.generation import Sampling


def nucleus(scores: Tensor, settings: Sampling) -> Tensor:
    """The probabilities of the likeliest tokens, renormalised, and zero for the rest."""
    scores = TemperatureLogitsWarper(settings.temperature)(None, scores.double())
    return TopPLogitsWarper(settings.top_p, min_tokens_to_keep=settings.min_tokens)(None, scores).softmax(-1)


def random_streams(seed: int, image: Image, instructions: Sequence[str]) -> list[random.Random]:
    pixels = hashlib.sha256(image.tobytes()).hexdigest()
    return [random.Random(ascii((seed, pixels, instruction))) for instruction in instructions]


def draw(probabilities: Tensor, streams: Sequence[random.Random]) -> Tensor:
    """One column of each row. It takes one number from the row's stream, so columns of zeros change nothing."""
    cumulative = probabilities.cumsum(-1)
    uniform = cumulative.new_tensor([[stream.random()] for stream in streams])
    return torch.searchsorted(cumulative, uniform * cumulative[:, -1:], right=True)[:, 0]
