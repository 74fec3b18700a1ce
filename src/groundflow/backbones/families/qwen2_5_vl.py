"""Qwen2.5-VL, whose vision tower mostly attends within windows."""

from typing import Any

from torch import Tensor, nn
from transformers.vision_utils import get_vision_window_index

from groundflow.backbones.families.qwen import QwenBackbone
from groundflow.backbones.families.qwen_processors import MERGE
from groundflow.backbones.gated_mlp import GatedMlp
from groundflow.backbones.processor import Processor


class Qwen25VL(QwenBackbone):
    def __init__(self, model: Any, processor: Processor) -> None:
        super().__init__(model, processor)
        for block in self.tower.blocks:
            block.mlp = GatedMlp(block.mlp)

    def fusible_steps(self) -> list[tuple[nn.Module, str]]:
        norms = [norm for block in self.tower.blocks for norm in (block.norm1, block.norm2)]
        return super().fusible_steps() + [(norm, "forward") for norm in norms]

    def tower_indices(self, shapes: Tensor) -> dict[str, Tensor | int]:
        order, boundaries = get_vision_window_index(shapes, MERGE, self.tower.window_size, self.tower.patch_size)
        return super().tower_indices(shapes) | {
            "window_index": order,
            "cu_window_seqlens": boundaries,
            "max_window_seqlen": int(boundaries.diff().max()),
        }
