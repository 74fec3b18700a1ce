"""The supported families, by `model_type` in config.json."""

import json
import logging
from functools import cache
from pathlib import Path

import torch
from transformers import AutoConfig

from groundflow.backbones.base import Backbone
from groundflow.backbones.loading import load_weights, local_device, resolve_dtype
from groundflow.backbones.processor import Processor
from groundflow.backbones.qwen2_5_vl import Qwen25VL
from groundflow.backbones.qwen2_vl import Qwen2VL
from groundflow.backbones.qwen3_5 import Qwen35
from groundflow.backbones.qwen3_vl import Qwen3VL
from groundflow.backbones.smolvlm import SmolVLM
from groundflow.cache.record import note
from groundflow.config.base import Precision
from groundflow.errors import UserError

FAMILIES: dict[str, type[Backbone]] = {
    "qwen2_vl": Qwen2VL,
    "qwen2_5_vl": Qwen25VL,
    "qwen3_vl": Qwen3VL,
    "qwen3_5": Qwen35,
    "idefics3": SmolVLM,
    "smolvlm": SmolVLM,
}
RECORDED_BUDGET = "groundflow_max_pixels"
"""The key in config.json under which a checkpoint keeps the pixel budget that it was trained with."""


def family_of(folder: Path) -> type[Backbone]:
    try:
        model_type = json.loads((folder / "config.json").read_bytes()).get("model_type")
    except (OSError, ValueError) as error:
        raise UserError(f"{folder} is not a model folder: its config.json cannot be read: {error}") from error
    if model_type not in FAMILIES:
        raise UserError(f"{folder}: model type {model_type!r} is not supported. These are: {', '.join(FAMILIES)}.")
    return FAMILIES[model_type]


def load_processor(folder: str | Path, *, max_pixels: int | None = None) -> Processor:
    folder = Path(folder)
    processor_class = family_of(folder).processor_class
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    try:
        return processor_class(folder, config, max_pixels or getattr(config, RECORDED_BUDGET, None))
    except OSError as error:
        raise UserError(f"{folder}: its tokenizer or processor cannot be read: {error}") from error


def load_backbone(
    folder: str | Path,
    *,
    max_pixels: int | None = None,
    precision: Precision = "auto",
    device: str | torch.device | None = None,
) -> Backbone:
    """Frozen and in evaluation mode, by default on the local rank's device."""
    folder = Path(folder)
    device = torch.device(device) if device else local_device()
    processor = load_processor(folder, max_pixels=max_pixels)
    model = load_weights(folder, resolve_dtype(precision, device), device)
    backbone = family_of(folder)(model, processor).to(device).eval()
    note("kernels", backbone.kernels() | {"precision": str(backbone.dtype).removeprefix("torch.")})
    if device.type == "cuda" and backbone.missing_kernels():
        _say_once(f"Not installed, so torch's own operations stand in: {', '.join(backbone.missing_kernels())}.")
    return backbone


@cache
def _say_once(message: str) -> None:
    logging.getLogger("groundflow").warning(message)
