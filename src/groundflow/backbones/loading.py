"""Loading a backbone, or only its processor."""

import logging
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoProcessor

from groundflow.backbones.base import Backbone
from groundflow.backbones.devices import local_device, resolve_dtype
from groundflow.backbones.processor import Processor
from groundflow.backbones.registry import family_of, own_pixel_range, pixel_budget
from groundflow.backbones.support import check_writes_text
from groundflow.backbones.weights import load_weights, readable_copy
from groundflow.cache.record import note
from groundflow.config.base import Precision
from groundflow.errors import UserError


def load_processor(folder: str | Path, *, max_pixels: int | None = None) -> Processor:
    folder = Path(folder)
    with readable_copy(folder) as copy:
        processor_class = _backbone_class(folder).processor_class
        config = AutoConfig.from_pretrained(copy, trust_remote_code=False)
        return processor_class(folder, config, native_processor(folder, copy), pixel_budget(folder, max_pixels))


def native_processor(folder: Path, copy: Path) -> Any:
    """transformers' own, from the folder's `readable_copy`."""
    try:
        return AutoProcessor.from_pretrained(copy, trust_remote_code=False)
    except (OSError, ValueError) as error:
        reason = str(error).replace(str(copy), str(folder))[:300]
        raise UserError(f"{folder}: its tokenizer or processor cannot be read: {reason}") from error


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
    backbone = _backbone_class(folder)(model, processor).to(device).eval()
    note("kernels", backbone.kernels() | {"precision": str(backbone.dtype).removeprefix("torch.")})
    if device.type == "cuda" and backbone.missing_kernels():
        _say_once(f"Not installed, so torch's own operations stand in: {', '.join(backbone.missing_kernels())}.")
    return backbone


def load_chat_backbone(
    folder: Path, *, min_pixels: int | None = None, max_pixels: int | None = None, precision: Precision = "auto"
) -> Backbone:
    """For a model that is asked in words and answers in words. By default it keeps its own pixel budget."""
    check_writes_text(folder)
    backbone = load_backbone(folder, precision=precision)
    backbone.processor.min_pixels, backbone.processor.max_pixels = own_pixel_range(folder, min_pixels, max_pixels)
    return backbone


def _backbone_class(folder: Path) -> type[Backbone]:
    family = family_of(folder)
    return getattr(import_module(family.module), family.backbone_class)


@cache
def _say_once(message: str) -> None:
    logging.getLogger("groundflow").warning(message)
