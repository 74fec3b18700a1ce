"""Compilation, the size of packs and gradient checkpointing, which change speed and memory but not the result."""

from collections.abc import Iterable, Sequence
from typing import Any

import psutil
import torch
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from groundflow.backbones.base import Backbone
from groundflow.config.training import TrainedExperiment
from groundflow.seg2click.dialogue import Dialogue
from groundflow.training.objectives.base import Head

# Bytes that a BF16 block keeps for the backward pass, for each input and output of its linear layers. Rounded up.
KEPT_BYTES = {"compiled": 3.75, "eager": 5.5}
# Of the memory that the weights leave. The rest is for the decoder, gradients, and the block that is being redone.
ACTIVATION_SHARE = 0.7
# What a backbone's memory-heavy blocks keep beyond that. It is FP32 in any precision.
HEAVY_BYTES = 7.5
# A pack costs a GPU the same launches whatever its size. A CPU gains nothing from a large one.
PACK_TOKENS = {"cuda": 24_576, "cpu": 1024, "decoder alone": 8192}


def fuse(steps: Iterable[tuple[nn.Module, str]], backend: Any = "inductor") -> None:
    for owner, step in steps:
        setattr(owner, step, torch.compile(getattr(owner, step), dynamic=True, backend=backend))


class Block:
    """Stands in for a block's forward method."""

    def __init__(self, module: nn.Module, setting: bool | str, compiled: bool) -> None:
        self.forward = module.forward
        self.compiled, self.recompute, self.automatic = compiled, setting is True, setting == "auto"
        adapted = [layer for layer in module.modules() if isinstance(layer, LoraLayer)]
        self.width = sum(layer.in_features + layer.out_features for layer in adapted)
        module.forward = self

    def __call__(self, states: Tensor, *args: Any, **kwargs: Any) -> Any:
        if self.compiled and self.width and not states.requires_grad:
            # Or the first trained block would need graphs of its own.
            states = states.detach().requires_grad_()
        if self.recompute:
            return checkpoint(self.forward, states, *args, use_reentrant=False, **kwargs)
        return self.forward(states, *args, **kwargs)


class Execution:
    def __init__(
        self, backbone: Backbone | None, head: Head, experiment: TrainedExperiment, device: torch.device
    ) -> None:
        # ZeRO-3 swaps weights in and out through hooks, which compiled code would pass by.
        compiled = experiment.compile and device.type == "cuda" and experiment.strategy != "zero3"
        if compiled:
            # DDP's splitting of graphs is meant for whole models.
            torch._dynamo.config.optimize_ddp = False
            # Whole blocks would take minutes to compile.
            in_backbone = backbone.fusible_steps() if backbone and experiment.freeze != "all" else []
            fuse(head.fusible_steps() + in_backbone)
        self.vision: list[Block] = []
        self.language: list[Block] = []
        self.patches_a_token, self.budget = 0, float("inf")
        if backbone is None or experiment.freeze == "all":
            return
        self.vision = [Block(each, experiment.checkpoint_vision, compiled) for each in backbone.vision_blocks]
        self.language = [Block(each, experiment.checkpoint_language, compiled) for each in backbone.text_model.layers]
        kept = KEPT_BYTES["compiled" if compiled else "eager"] * backbone.dtype.itemsize / 2
        heavy = backbone.memory_heavy_blocks()
        for block, module in zip(self.language, backbone.text_model.layers, strict=True):
            if module in heavy:
                block.width = round(block.width * (1 + HEAVY_BYTES / kept))
        self.patches_a_token = backbone.processor.patches_a_token
        if device.type == "cuda":
            free = torch.cuda.get_device_properties(device).total_memory - torch.cuda.memory_allocated(device)
        else:
            free = psutil.virtual_memory().available
        self.budget = ACTIVATION_SHARE * free / kept

    def pack_tokens(self, device: torch.device) -> int:
        """On a GPU, as many as fit with no block recomputed. A CPU's free memory varies, and must change no result."""
        if not self.language:
            return PACK_TOKENS["decoder alone"]
        if device.type == "cpu":
            return PACK_TOKENS["cpu"]
        width = sum(block.width for block in self.language)
        width += sum(block.width for block in self.vision) * self.patches_a_token
        return min(PACK_TOKENS["cuda"], int(self.budget / width))

    def plan(self, dialogues: Sequence[Dialogue]) -> None:
        """Recomputes the fewest blocks that let this pack fit. Vision's go first: they hold more for their cost."""
        patches = self.patches_a_token * sum(dialogue.grid.tokens for dialogue in dialogues)
        tokens = sum(len(dialogue.prompt) for dialogue in dialogues)
        sizes = [(block, block.width * patches) for block in self.vision]
        sizes += [(block, block.width * tokens) for block in self.language]
        excess = sum(size for block, size in sizes if block.automatic or not block.recompute) - self.budget
        for block, size in sizes:
            if block.automatic:
                block.recompute = excess > 0 and size > 0
                excess -= size
