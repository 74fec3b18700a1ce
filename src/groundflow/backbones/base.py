"""A backbone in stages: screenshot, vision features, language states."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from groundflow.backbones.clips import Clip
from groundflow.backbones.gated_mlp import GatedMlp
from groundflow.backbones.grid import Pixels, Vision
from groundflow.backbones.packing.attention import FOREST, Heads
from groundflow.backbones.packing.forest import Forest, join, split, to_device
from groundflow.backbones.processor import Processor
from groundflow.backbones.prompt import Pieces, Prompt


class Backbone(nn.Module, ABC):
    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(self, model: Any, processor: Processor) -> None:
        super().__init__()
        self.model = model
        self.processor = processor
        self.text_model.config._attn_implementation = FOREST
        for block in self.text_model.layers:
            block.mlp = GatedMlp(block.mlp)
        images = processor.image_processor
        self.register_buffer("pixel_mean", torch.tensor(images.image_mean) * 255, persistent=False)
        self.register_buffer("pixel_std", torch.tensor(images.image_std) * 255, persistent=False)

    @property
    def device(self) -> torch.device:
        return self.pixel_mean.device

    @property
    def dtype(self) -> torch.dtype:
        return self.text_model.embed_tokens.weight.dtype

    @property
    @abstractmethod
    def text_model(self) -> Any: ...

    @property
    @abstractmethod
    def vision_modules(self) -> list[nn.Module]:
        """The tower, and whatever joins it to the language model."""

    @property
    @abstractmethod
    def vision_blocks(self) -> nn.ModuleList: ...

    @abstractmethod
    def vision(self, screenshots: Sequence[Pixels]) -> list[Vision]: ...

    @abstractmethod
    def clip_inputs(self, before: Pieces, clip: Clip) -> tuple[Prompt, list[Pixels]]:
        """The prompt up to the end of the clip, and the parts whose joined features fill its slots."""

    def kernels(self) -> dict[str, str]:
        """What computes each kind of layer on this device."""
        fused = self.device.type == "cuda" and self.dtype == torch.bfloat16
        return {"attention": "torch's FlashAttention and SDPA" if fused else "SDPA"}

    def missing_kernels(self) -> list[str]:
        """Packages that would be used on a GPU if they were installed."""
        return []

    def fusible_steps(self) -> list[tuple[nn.Module, str]]:
        """Methods that make many passes over memory, and that compile to one. Few differ, so they compile quickly."""
        # Attention for its rotary embedding, and any norms and gate within it.
        names, blocks = ("input_layernorm", "self_attn", "post_attention_layernorm"), self.text_model.layers
        steps = [(part, "forward") for block in blocks for name, part in block.named_children() if name in names]
        return steps + [(mlp, "activate") for mlp in self.modules() if isinstance(mlp, GatedMlp)]

    def memory_heavy_blocks(self) -> list[nn.Module]:
        """The blocks that keep far more for the backward pass than their width suggests."""
        return []

    def normalised(self, rgb: Tensor) -> Tensor:
        """Bytes [..., 3] to the vision tower's input, on the device."""
        return ((rgb.to(self.device, non_blocking=True) - self.pixel_mean) / self.pixel_std).to(self.dtype)

    def language(
        self,
        prompts: Sequence[Prompt],
        visions: Sequence[Vision | None],
        *,
        resume: tuple[int, Sequence[Tensor]] | None = None,
        stop: int | None = None,
        heads: list[Heads] | None = None,
    ) -> list[Tensor]:
        """Each prompt's final states, [tokens, hidden size], or those that enter block `stop`.

        `resume` is a block and the states that enter it. The prompts are packed, and none affects another.
        Each block with attention appends its queries and keys to `heads`.
        """
        text = self.text_model
        forest = Forest(prompts, self.device)
        seen = [vision for vision in visions if vision is not None]
        start, states = (resume[0], self._joined(resume[1])[None]) if resume else (0, self.embed(forest, seen))
        deepstack = list(zip(*(vision.deepstack for vision in seen), strict=True))
        positions = to_device(np.concatenate([prompt.all_positions for prompt in prompts], axis=1), self.device)
        rotary = text.rotary_emb(states, positions[:, None] if len(positions) > 1 else positions)
        for number in range(start, len(text.layers) if stop is None else stop):
            block = text.layers[number]
            # Empty whenever the block runs or is recomputed: each length of the list would be compiled anew.
            own: list[Heads] | None = None if heads is None else []
            states = block(states, position_embeddings=rotary, attention_mask=None, forest=forest, heads=own)
            if heads is not None and own:
                heads.append(own.pop())
            if number < len(deepstack):
                states = states.index_add(1, forest.image_slots, self._joined(deepstack[number])[None])
        if stop is None:
            states = text.norm(states)
        return list(split(states.squeeze(0), forest.lengths))

    def embed(self, forest: Forest, visions: Sequence[Vision]) -> Tensor:
        """[1, tokens, hidden size]: what enters the first block."""
        ids = to_device(np.concatenate([prompt.ids for prompt in forest.prompts]), self.device)
        states = self.text_model.embed_tokens(ids)[None]
        if not visions:
            return states
        return states.index_copy(1, forest.image_slots, self._joined([vision.features for vision in visions])[None])

    def _joined(self, parts: Sequence[Tensor]) -> Tensor:
        return join([part.to(self.device, non_blocking=True) for part in parts]).to(self.dtype)
