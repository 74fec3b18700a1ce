"""Loads a model's weights and its adapter. Every weight of the model is filled, and every saved one is used."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForImageTextToText

from groundflow.backbones.folders import model_files, unmerged_adapters
from groundflow.backbones.registry import PROCESSOR_CONFIGS, RENAMED_CLASSES
from groundflow.backbones.support import ELSEWHERE, check_supported
from groundflow.errors import UserError


@contextmanager
def readable_copy(folder: Path) -> Iterator[Path]:
    """Links to the model's files, as transformers can read them. It sees no adapter, and so applies none twice."""
    check_supported(folder)
    with TemporaryDirectory() as copy:
        for name, file in model_files(folder).items():
            if name in PROCESSOR_CONFIGS:
                content = file.read_bytes()
                for old, new in RENAMED_CLASSES.items():
                    content = content.replace(old.encode(), new.encode())
                Path(copy, name).write_bytes(content)
            else:
                Path(copy, name).symlink_to(file.resolve())
        yield Path(copy)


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
    """transformers' loader, unlike peft's, renames the weights of an adapter that an older release saved."""
    try:
        report = model.load_adapter(str(folder), ignore_mismatched_sizes=True, use_safetensors=True)
    except (OSError, SafetensorError, ValueError, TypeError, KeyError) as error:
        raise UserError(f"{folder}: its adapter cannot be applied: {error}") from error
    _check_fit(f"The adapter in {folder}", report.to_dict())
    # Imported late: it takes seconds, and few models have an adapter.
    from peft.tuners.tuners_utils import BaseTunerLayer
    from peft.utils import AuxiliaryTrainingWrapper

    if isinstance(head := model.get_output_embeddings(), BaseTunerLayer) or isinstance(
        model.get_input_embeddings(), BaseTunerLayer
    ):
        # Where the two share a matrix, what is merged into one must not reach the other.
        head = head.get_base_layer() if isinstance(head, BaseTunerLayer) else head
        head.weight = torch.nn.Parameter(head.weight.clone())
        model.config.tie_word_embeddings = False
    for name, module in reversed(list(model.named_modules())):
        if isinstance(module, BaseTunerLayer):
            module.merge()
            model.set_submodule(name, module.get_base_layer())
        elif isinstance(module, AuxiliaryTrainingWrapper):
            model.set_submodule(name, module.unload_and_optionally_merge_module(True, False, None))
    # Or else it would save itself as an adapter.
    model._hf_peft_config_loaded = False
    del model.peft_config


def _check_fit(what: str, report: dict[str, Any]) -> None:
    if unloaded := sorted([*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])]):
        raise UserError(f"{what}: {len(unloaded)} weights are missing or misshapen, such as {unloaded[0]}.")
    if unused := sorted(report["unexpected_keys"]):
        raise UserError(f"{what}: {len(unused)} weights would go unused, such as {unused[0]}. {ELSEWHERE}")
