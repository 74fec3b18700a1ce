"""Choosing a device and a precision."""

import os
import shutil

import torch

from groundflow.cache.record import note
from groundflow.config.base import Precision
from groundflow.errors import UserError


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
    return torch.bfloat16 if resolve_precision(precision, device) == "bf16" else torch.float32


def resolve_precision(precision: Precision, device: torch.device) -> Precision:
    if precision != "auto":
        return precision
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return "bf16" if native else "fp32"
