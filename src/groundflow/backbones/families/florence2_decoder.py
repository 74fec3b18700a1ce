"""Florence-2's decoder, one token at a time, over a static cache."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

SMALLEST_BUCKET = 16


class LayerCache(NamedTuple):
    """Each is [rows, heads, length, head width]. The answer's length is its bucket's."""

    answer_keys: Tensor
    answer_values: Tensor
    prompt_keys: Tensor
    prompt_values: Tensor


def decoder_step(
    decoder: Any, tokens: Tensor, position: Tensor, caches: list[LayerCache], prompt_mask: Tensor
) -> Tensor:
    """The final states of one more token. No shape depends on `position`, so one graph serves a whole bucket."""
    embedded = decoder.embed_tokens(tokens[:, None]) + decoder.embed_positions(None, position_ids=position)
    states = decoder.layernorm_embedding(embedded)
    written = (torch.arange(caches[0].answer_keys.shape[2], device=position.device) <= position)[None, None, None]
    for layer, cache in zip(decoder.layers, caches, strict=True):
        keys, values = _keys_and_values(layer.self_attn, states)
        cache.answer_keys.index_copy_(2, position, keys)
        cache.answer_values.index_copy_(2, position, values)
        from_answer = _attend(layer.self_attn, states, cache.answer_keys, cache.answer_values, written)
        states = layer.self_attn_layer_norm(states + from_answer)
        from_prompt = _attend(layer.encoder_attn, states, cache.prompt_keys, cache.prompt_values, prompt_mask)
        states = layer.encoder_attn_layer_norm(states + from_prompt)
        states = layer.final_layer_norm(states + layer.fc2(layer.activation_fn(layer.fc1(states))))
    return states[:, 0]


class StaticDecoding:
    """Its cache doubles when it is full, so n tokens need about log2(n) shapes of `step`."""

    states: Tensor

    def __init__(self, decoder: Any, step: Callable[..., Tensor], encoded: Tensor, mask: Tensor) -> None:
        self._decoder, self._step = decoder, step
        self._prompt_mask = mask[:, None, None].clone()
        self._length = 0
        self._caches = []
        for layer in decoder.layers:
            keys, values = (part.contiguous() for part in _keys_and_values(layer.encoder_attn, encoded))
            rows, heads, _, width = keys.shape
            empty = keys.new_zeros(rows, heads, SMALLEST_BUCKET, width)
            self._caches.append(LayerCache(empty, empty.clone(), keys, values))
        self._mark_shapes()

    def advance(self, tokens: Tensor) -> None:
        if self._length == self._caches[0].answer_keys.shape[2]:
            self._double_cache()
        tokens = tokens.clone()
        torch._dynamo.maybe_mark_dynamic(tokens, 0)
        position = tokens.new_full((1,), self._length)
        self.states = self._step(self._decoder, tokens, position, self._caches, self._prompt_mask)
        self._length += 1

    def _double_cache(self) -> None:
        room = (0, 0, 0, self._length)
        self._caches = [
            cache._replace(answer_keys=F.pad(cache.answer_keys, room), answer_values=F.pad(cache.answer_values, room))
            for cache in self._caches
        ]
        self._mark_shapes()

    def _mark_shapes(self) -> None:
        """Another batch size or prompt length reuses a bucket's graph."""
        torch._dynamo.maybe_mark_dynamic(self._prompt_mask, (0, 3))
        for cache in self._caches:
            for answer in (cache.answer_keys, cache.answer_values):
                torch._dynamo.maybe_mark_dynamic(answer, 0)
            for prompt in (cache.prompt_keys, cache.prompt_values):
                torch._dynamo.maybe_mark_dynamic(prompt, (0, 2))


def _split_heads(attention: Any, states: Tensor) -> Tensor:
    return states.unflatten(-1, (attention.num_heads, attention.head_dim)).transpose(1, 2)


def _keys_and_values(attention: Any, states: Tensor) -> tuple[Tensor, Tensor]:
    return _split_heads(attention, attention.k_proj(states)), _split_heads(attention, attention.v_proj(states))


def _attend(attention: Any, states: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    queries = _split_heads(attention, attention.q_proj(states))
    mixed = F.scaled_dot_product_attention(queries, keys, values, attn_mask=mask)
    return attention.out_proj(mixed.transpose(1, 2).flatten(2))
