"""Cached decoding on any backbone. A screenshot passes once through the vision tower and the language model."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn.functional import pad
from transformers import DynamicCache
from transformers.cache_utils import LinearAttentionLayer

from groundflow.backbones.base import Backbone
from groundflow.backbones.grid import Vision
from groundflow.backbones.packing.forest import Forest, to_device
from groundflow.backbones.prompt import Prompt
from groundflow.backbones.writer import Query


class Prefix(NamedTuple):
    """A prompt that the language model has read."""

    prompt: Prompt
    cache: DynamicCache
    last_state: Tensor


class ChatWriter:
    def __init__(self, backbone: Backbone, system_prompt: str | None) -> None:
        self.backbone = backbone
        self.processor = backbone.processor
        self.system_prompt = system_prompt
        self.head = backbone.model.get_output_embeddings().weight

    def encode_answer(self, text: str) -> list[int]:
        """The tokens of an answer that starts with `text`. Where nothing parts it from "Assistant:", a space does."""
        return self.processor.encode([text if self.processor.answer_separator else f" {text}"])

    def encode_image(self, image: Image) -> Prefix:
        pixels = self.processor.pixels(image)
        return self._start(self.processor.opening(self.system_prompt, pixels.grid), *self.backbone.vision([pixels]))

    def begin(self, queries: Sequence[Query], opening: Sequence[int]) -> "CachedDecoding":
        # Each row reads its question alone: padding after the screenshot would enter a linear attention's state.
        rows = []
        for screenshot, text in queries:
            prefix = screenshot or self._start(self.processor.opening(self.system_prompt, None), None)
            rows.append(self._extend(prefix, self.processor.encode([*self.processor.ask(text), *opening])))
        return CachedDecoding(self.backbone.text_model, rows)

    def _start(self, prompt: Prompt, vision: Vision | None) -> Prefix:
        text, device = self.backbone.text_model, self.backbone.device
        forest = Forest([prompt], device)
        inputs: dict[str, Any] = {"inputs_embeds": self.backbone.embed(forest, [vision] if vision else [])}
        if vision and vision.deepstack:
            is_image = torch.isin(torch.arange(len(prompt), device=device), forest.image_slots)
            inputs |= {"visual_pos_masks": is_image[None], "deepstack_visual_embeds": list(vision.deepstack)}
        cache = DynamicCache(config=text.config)
        positions = to_device(prompt.positions[:, None], device)
        return Prefix(prompt, cache, _forward(text, cache, positions, **inputs))

    def _extend(self, prefix: Prefix, ids: list[int]) -> Prefix:
        device = self.backbone.device
        cache = deepcopy(prefix.cache)
        positions = to_device(prefix.prompt.next_positions(len(ids))[:, None], device)
        state = _forward(self.backbone.text_model, cache, positions, input_ids=to_device([ids], device))
        return Prefix(prefix.prompt.extend(ids), cache, state)


class CachedDecoding:
    """Rows of any lengths in one batch, their keys and values padded on the left."""

    def __init__(self, text_model: Any, rows: Sequence[Prefix]) -> None:
        self._text_model = text_model
        self.states = torch.cat([row.last_state for row in rows])
        device = self.states.device
        longest = max(len(row.prompt) for row in rows)
        padding = [longest - len(row.prompt) for row in rows]
        self._mask = torch.arange(longest, device=device) >= to_device(padding, device)[:, None]
        self._positions = torch.stack([to_device(row.prompt.next_positions(1), device) for row in rows], dim=1)
        self._cache = _stacked([row.cache for row in rows], padding)

    def advance(self, tokens: Tensor) -> None:
        self._mask = pad(self._mask, (0, 1), value=True)
        self.states = _forward(
            self._text_model, self._cache, self._positions, input_ids=tokens[:, None], attention_mask=self._mask
        )
        self._positions = self._positions + 1


def _forward(text_model: Any, cache: DynamicCache, positions: Tensor, **inputs: Any) -> Tensor:
    """Each row's last state. `positions` is [axes, rows, tokens], and a model with one axis takes it without."""
    output = text_model(position_ids=positions.squeeze(0), cache=cache, use_cache=True, **inputs)
    return output.last_hidden_state[:, -1].clone()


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
