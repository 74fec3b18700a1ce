"""Finding a model's folder, and loading its processor and its weights."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForImageTextToText

from groundflow.backbones.base import Backbone
from groundflow.backbones.devices import local_device, resolve_dtype
from groundflow.backbones.processor import Processor
from groundflow.backbones.registry import family_of, pixel_budget
from groundflow.cache.fetch import MODEL_FILES
from groundflow.cache.record import note
from groundflow.config.base import Precision
from groundflow.errors import UserError

ADAPTER_FILES = "adapter_"


def model_folder(name: str | Path) -> Path:
    """A folder as it is, or a Hub model's download."""
    if Path(name).is_dir():
        return Path(name)
    try:
        return Path(snapshot_download(str(name), allow_patterns=MODEL_FILES))
    except (HFValidationError, OSError) as error:
        raise UserError(f"{name} is not a folder, and could not be fetched from the Hub: {error}") from error


def load_processor(folder: str | Path, *, max_pixels: int | None = None) -> Processor:
    folder = Path(folder)
    processor_class = _backbone_class(folder).processor_class
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    try:
        return processor_class(folder, config, pixel_budget(folder, max_pixels))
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
    backbone = _backbone_class(folder)(model, processor).to(device).eval()
    note("kernels", backbone.kernels() | {"precision": str(backbone.dtype).removeprefix("torch.")})
    if device.type == "cuda" and backbone.missing_kernels():
        _say_once(f"Not installed, so torch's own operations stand in: {', '.join(backbone.missing_kernels())}.")
    return backbone


def load_weights(folder: Path, dtype: torch.dtype, device: torch.device) -> Any:
    """transformers' model, frozen. Every weight must come from the folder's safetensors files."""
    try:
        with _without_adapter(folder) as merged_only:
            model, report = AutoModelForImageTextToText.from_pretrained(
                merged_only,
                dtype=dtype,
                attn_implementation="sdpa",
                use_safetensors=True,
                trust_remote_code=False,
                # On a GPU, transformers would fetch and run kernels from the Hub, or fail where it cannot be reached.
                use_kernels=False,
                output_loading_info=True,
                ignore_mismatched_sizes=True,
            )
    except (OSError, SafetensorError) as error:
        raise UserError(f"{folder}: its safetensors weights cannot be read: {error}") from error
    unloaded = sorted([*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])])
    if unloaded:
        raise UserError(f"{folder}: {len(unloaded)} weights are missing or misshapen, such as {unloaded[0]}.")
    return model.to(device).eval().requires_grad_(False)


@contextmanager
def _without_adapter(folder: Path) -> Iterator[Path]:
    """Released checkpoints keep their adapter beside the merged weights, and transformers would apply it again."""
    with TemporaryDirectory() as view:
        for file in folder.iterdir():
            if not file.name.startswith(ADAPTER_FILES):
                (Path(view) / file.name).symlink_to(file.resolve())
        yield Path(view)


def _backbone_class(folder: Path) -> type[Backbone]:
    family = family_of(folder)
    return getattr(import_module(family.module), family.backbone_class)


@cache
def _say_once(message: str) -> None:
    logging.getLogger("groundflow").warning(message)
