"""Loads a model's weights and its adapter. Every weight of the model is filled, and every saved one is used."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import nn
from transformers import AutoModelForImageTextToText

from groundflow.backbones.folders import unmerged_adapters
from groundflow.backbones.readable import readable_copy
from groundflow.backbones.registry import RENAMED_WEIGHTS
from groundflow.backbones.support import ELSEWHERE
from groundflow.errors import UserError


def load_weights(folder: Path, dtype: torch.dtype, device: torch.device) -> Any:
    """transformers' model, frozen, with any adapter merged into it. The `meta` device only checks that all fits."""
    try:
        with readable_copy(folder) as copy:
            model, report = AutoModelForImageTextToText.from_pretrained(
                copy,
                dtype=dtype,
                device_map="meta" if device.type == "meta" else None,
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
    _check_fit(str(folder), report)
    for adapter in unmerged_adapters(folder):
        _merge_adapter(model, adapter)
    return model.to(device).eval().requires_grad_(False)


def _merge_adapter(model: Any, folder: Path) -> None:
    from peft import PeftConfig, PeftModel  # Late, as it takes seconds and few models have an adapter.

    head, only_checks = model.get_output_embeddings(), model.device.type == "meta"
    try:
        adapted = PeftModel(model, PeftConfig.from_pretrained(str(folder)))
        report = adapted.load_adapter(
            str(folder), "default", torch_device="cpu", key_mapping=RENAMED_WEIGHTS, low_cpu_mem_usage=only_checks
        )
        _check_fit(f"The adapter in {folder}", report._asdict())
        if model.get_output_embeddings() is not head or not isinstance(model.get_input_embeddings(), nn.Embedding):
            # Where the two share a matrix, what is merged into one must not reach the other.
            head.weight = nn.Parameter(head.weight.clone())
            model.config.tie_word_embeddings = model.config.get_text_config().tie_word_embeddings = False
        if not only_checks:
            adapted.merge_and_unload()
    except (OSError, SafetensorError, ValueError, TypeError, KeyError, AttributeError, RuntimeError) as error:
        raise UserError(f"{folder}: its adapter cannot be applied: {' '.join(str(error).split())[:300]}") from error


def _check_fit(what: str, report: dict[str, Any]) -> None:
    if unloaded := sorted([*report["missing_keys"], *(name for name, *_ in report.get("mismatched_keys", ()))]):
        raise UserError(f"{what}: {len(unloaded)} weights are missing or misshapen, such as {unloaded[0]}.")
    if unused := sorted(report["unexpected_keys"]):
        raise UserError(f"{what}: {len(unused)} weights would go unused, such as {unused[0]}. {ELSEWHERE}")
