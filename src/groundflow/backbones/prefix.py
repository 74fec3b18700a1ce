"""A prompt that the language model has read, kept so that any number of texts can go on from it."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import DynamicCache

from groundflow.backbones.base import Backbone
from groundflow.backbones.grid import Vision
from groundflow.backbones.packing.attention import Heads
from groundflow.backbones.packing.forest import Forest, to_device
from groundflow.backbones.prompt import Prompt


class Prefix(NamedTuple):
    prompt: Prompt
    cache: DynamicCache
    states: Tensor
    """[tokens, hidden size]: the final states of the tokens that were read last."""


def read_prefix(backbone: Backbone, prompt: Prompt, vision: Vision | None) -> Prefix:
    text, device = backbone.text_model, backbone.device
    forest = Forest([prompt], device)
    inputs: dict[str, Any] = {"inputs_embeds": backbone.embed(forest, [vision] if vision else [])}
    if vision and vision.deepstack:
        is_image = torch.isin(torch.arange(len(prompt), device=device), forest.image_slots)
        inputs |= {"visual_pos_masks": is_image[None], "deepstack_visual_embeds": list(vision.deepstack)}
    cache = DynamicCache(config=text.config)
    positions = to_device(prompt.positions[:, None], device)
    return Prefix(prompt, cache, cached_forward(text, cache, positions, **inputs)[0])


def extend_prefix(backbone: Backbone, prefix: Prefix, ids: Sequence[int], heads: list[Heads] | None = None) -> Prefix:
    """Leaves `prefix` as it was. `heads` gets the queries of the new tokens, and the keys of all."""
    device, cache = backbone.device, deepcopy(prefix.cache)
    positions = to_device(prefix.prompt.next_positions(len(ids))[:, None], device)
    states = cached_forward(backbone.text_model, cache, positions, input_ids=to_device([ids], device), heads=heads)
    return Prefix(prefix.prompt.extend(ids), cache, states[0])


def cached_forward(text_model: Any, cache: DynamicCache, positions: Tensor, **inputs: Any) -> Tensor:
    """[rows, tokens, hidden size]. `positions` is [axes, rows, tokens], and a model with one axis takes it without."""
    return text_model(position_ids=positions.squeeze(0), cache=cache, use_cache=True, **inputs).last_hidden_state
