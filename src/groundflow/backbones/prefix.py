"""A prompt that the language model has read, kept so that any number of texts can go on from it."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import DynamicCache
from transformers.cache_utils import LinearAttentionLayer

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


class CachedDecoding:
    """Rows of any lengths in one batch, their keys and values padded on the left."""

    def __init__(self, text_model: Any, rows: Sequence[Prefix]) -> None:
        self._text_model = text_model
        self.states = torch.stack([row.states[-1] for row in rows])
        device = self.states.device
        longest = max(len(row.prompt) for row in rows)
        padding = [longest - len(row.prompt) for row in rows]
        self._mask = torch.arange(longest, device=device) >= to_device(padding, device)[:, None]
        self._positions = torch.stack([to_device(row.prompt.next_positions(1), device) for row in rows], dim=1)
        self._cache = _stacked([row.cache for row in rows], padding)

    def advance(self, tokens: Tensor) -> None:
        self._mask = pad(self._mask, (0, 1), value=True)
        self.states = cached_forward(
            self._text_model, self._cache, self._positions, input_ids=tokens[:, None], attention_mask=self._mask
        )[:, -1]
        self._positions = self._positions + 1


def _stacked(caches: Sequence[DynamicCache], padding: Sequence[int]) -> DynamicCache:
    """Uses the caches up layer by layer, so that no screenshot's keys are held twice."""
    stacked = caches[padding.index(0)]
    for number, target in enumerate(stacked.layers):
        layers = [cache.layers[number] for cache in caches]
        if isinstance(target, LinearAttentionLayer):
            target.conv_states[0] = torch.cat([layer.conv_states[0] for layer in layers])
            target.recurrent_states[0] = torch.cat([layer.recurrent_states[0] for layer in layers])
        else:
            keys = torch.cat([pad(layer.keys, (0, 0, n, 0)) for layer, n in zip(layers, padding, strict=True)])
            values = torch.cat([pad(layer.values, (0, 0, n, 0)) for layer, n in zip(layers, padding, strict=True)])
            for layer in layers:
                layer.reset()
            target.update(keys, values)
    return stacked
