"""Cached decoding on any backbone. A screenshot passes once through the vision tower and the language model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn.functional import pad
from transformers import DynamicCache
from transformers.cache_utils import LinearAttentionLayer

from groundflow.backbones.base import Backbone
from groundflow.backbones.chat import Chat
from groundflow.backbones.grid import Vision
from groundflow.backbones.packing.forest import to_device
from groundflow.backbones.prefix import Prefix, cached_forward, extend_prefix, read_prefix
from groundflow.backbones.prompt import Prompt
from groundflow.backbones.writer import Query, Question


@dataclass
class Screenshot:
    tokens: Prompt
    vision: Vision
    read: Prefix | None = None
    """The latest prompt, up to the screenshot's end. The next one shares it, unless its instruction comes first."""


class ChatWriter:
    def __init__(self, backbone: Backbone, *, reasoning: bool = False) -> None:
        self.backbone = backbone
        self.processor = processor = backbone.processor
        self.chat = Chat(processor, reasoning=reasoning)
        self.head = backbone.model.get_output_embeddings().weight
        saved = backbone.model.generation_config.eos_token_id
        ends = saved if isinstance(saved, list) else [saved]
        self.stops: set[int] = {processor.end_of_turn, processor.tokenizer.eos_token_id, *ends} - {None}
        """The tokens that end an answer."""

    def encode_answer(self, text: str, *, opens: bool) -> list[int]:
        """Where nothing parts an answer's opening from "Assistant:", a space does."""
        space = " " if opens and not self.processor.answer_separator else ""
        return self.processor.encode(self.processor.spelling.pieces(space + text))

    def encode_image(self, image: Image) -> Screenshot:
        pixels, tokens = self.processor.show(image)
        return Screenshot(tokens, self.backbone.vision([pixels])[0])

    def begin(self, queries: Sequence[Query], opening: Sequence[int]) -> "CachedDecoding":
        # Each row reads its question alone: padding after the screenshot would enter a linear attention's state.
        return CachedDecoding(self.backbone.text_model, [self._read(*query, opening) for query in queries])

    def _read(self, screenshot: Screenshot | None, question: Question, opening: Sequence[int]) -> Prefix:
        frame = self.chat.frame(question.system, question.after, question.before, screenshot=screenshot is not None)
        prompt, rest = self.processor.text(frame.before), self.processor.encode([*frame.after, *opening])
        if screenshot is None:
            return read_prefix(self.backbone, prompt.extend(rest), None)
        prompt = prompt.then(screenshot.tokens)
        if screenshot.read is None or screenshot.read.prompt.trunk != prompt.trunk:
            screenshot.read = read_prefix(self.backbone, prompt, screenshot.vision)
        return extend_prefix(self.backbone, screenshot.read, rest)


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
