"""Finding a model's folder, choosing a device and precision, and loading weights whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError
from safetensors import SafetensorError
from transformers import AutoModelForImageTextToText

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


def local_device() -> torch.device:
    rank, given = int(os.environ.get("LOCAL_RANK", 0)), os.environ.get("CUDA_VISIBLE_DEVICES", "")
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if rank < count:
        note("gpu", torch.cuda.get_device_name(rank))
        return torch.device("cuda", rank)
    # On its CPUs, such a job would hold its GPUs for days and get nowhere.
    if count or (given.startswith((*"0123456789", "GPU", "MIG")) and shutil.which("nvidia-smi")):
        raise UserError(
            f"This process needs GPU {rank + 1}, but torch can use {count} (CUDA_VISIBLE_DEVICES={given!r}). Check "
            "`resources`, and that the driver suits this torch. To use CPUs, set CUDA_VISIBLE_DEVICES to nothing."
        )
    return torch.device("cpu")


def resolve_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    if precision != "auto":
        return torch.bfloat16 if precision == "bf16" else torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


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
