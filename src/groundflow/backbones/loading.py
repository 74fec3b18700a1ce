"""Loading a backbone."""

import logging
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

import torch

from groundflow.backbones.base import Backbone
from groundflow.backbones.devices import local_device, resolve_dtype
from groundflow.backbones.processor import load_processor
from groundflow.backbones.registry import family_of, own_pixel_range
from groundflow.backbones.support import check_writes_text
from groundflow.backbones.weights import load_weights
from groundflow.cache.record import note
from groundflow.config.base import Precision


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
    backbone = resolve_name(family_of(folder).backbone)(model, processor).to(device).eval()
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


@cache
def _say_once(message: str) -> None:
    logging.getLogger("groundflow").warning(message)
