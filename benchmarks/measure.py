"""Time and peak memory of one side of a case."""

import ctypes
import gc
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def forget_peak() -> None:
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    else:
        # Or the second side would inherit the pages that the first had to fault in.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")


def peak_gb() -> float:
    """Allocated on the GPU, or else resident."""
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated() / 1e9
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float


def result(case: str, ours: Measured, baseline: Measured, **details: Any) -> dict[str, Any]:
    return {
        "case": case,
        "ratio": baseline.seconds / ours.seconds,
        "groundflow_seconds": ours.seconds,
        "baseline_seconds": baseline.seconds,
        "groundflow_peak_gb": ours.peak_gb,
        "baseline_peak_gb": baseline.peak_gb,
        **details,
    }


def agree(what: str, error: float, limit: float) -> float:
    if not error <= limit:
        raise AssertionError(f"groundflow and the baseline disagree on {what}: by {error:.3g}, past {limit}.")
    return error


def matrix_product_rate(device: torch.device, dtype: torch.dtype) -> float:
    """FLOP/s, on random numbers."""
    side = 8192 if device.type == "cuda" else 2048
    matrix = torch.randn(side, side, device=device, dtype=dtype)
    matrix @ matrix
    started, products = now(), 20 if device.type == "cuda" else 5
    for _ in range(products):
        matrix @ matrix
    return products * 2 * side**3 / (now() - started)
