"""Qwen2-VL."""

from groundflow.backbones.families.qwen import QwenBackbone


class Qwen2VL(QwenBackbone):
    """It has nothing that the later Qwen families lack."""
