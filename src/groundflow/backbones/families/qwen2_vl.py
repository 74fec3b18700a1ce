"""Qwen2-VL."""

from groundflow.backbones.families.qwen import QwenBackbone, QwenProcessor


class Qwen2VLProcessor(QwenProcessor):
    patch = 14


class Qwen2VL(QwenBackbone):
    processor_class = Qwen2VLProcessor
