"""Qwen3.5: Qwen3-VL's tower without DeepStack, under a language model that is mostly linear attention."""

from typing import Any

from torch import nn
from transformers.utils import is_causal_conv1d_available, is_flash_linear_attention_available

from groundflow.backbones.families.delta_net import ForestDeltaNet
from groundflow.backbones.families.qwen3_vl import Qwen3VL
from groundflow.backbones.processor import Processor


class Qwen35(Qwen3VL):
    def __init__(self, model: Any, processor: Processor) -> None:
        super().__init__(model, processor)
        on_gpu = model.device.type == "cuda"
        self.installed = {
            "flash-linear-attention": on_gpu and is_flash_linear_attention_available(),
            "causal-conv1d": on_gpu and is_causal_conv1d_available(),
        }
        for layer in self.text_model.layers:
            if hasattr(layer, "linear_attn"):
                layer.linear_attn.__class__ = ForestDeltaNet
                layer.linear_attn.fused_rule, layer.linear_attn.fused_convolution = self.installed.values()

    def fusible_steps(self) -> list[tuple[nn.Module, str]]:
        layers = [layer for layer in self.text_model.modules() if isinstance(layer, ForestDeltaNet)]
        convolutions = [(layer, "convolve") for layer in layers if not layer.fused_convolution]
        return super().fusible_steps() + convolutions + [(layer.norm, "forward") for layer in layers]

    def memory_heavy_blocks(self) -> list[nn.Module]:
        linear = [block for block in self.text_model.layers if hasattr(block, "linear_attn")]
        return [block for block in linear if not block.linear_attn.fused_rule]

    def kernels(self) -> dict[str, str]:
        used = [package if present else "torch" for package, present in self.installed.items()]
        return super().kernels() | dict(zip(["linear attention", "convolution"], used, strict=True))

    def missing_kernels(self) -> list[str]:
        return super().missing_kernels() + [package for package, present in self.installed.items() if not present]
