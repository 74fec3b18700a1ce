"""The resume state of a run: one file, replaced whole, that serves any strategy and any number of ranks."""

from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from groundflow.cache.files import sync
from groundflow.errors import UserError
from groundflow.training.progress import Progress, read_progress

MOMENTS = ("exp_avg", "exp_avg_sq")


def whole_weights(weights: dict[str, Tensor], *, sharded: bool) -> dict[str, Tensor]:
    """Where DeepSpeed has sharded them, every rank must call this."""
    if sharded:
        from deepspeed.utils import safe_get_full_fp32_param as whole
    else:
        whole = Tensor.detach
    found = {name: whole(weight).to("cpu", copy=True).contiguous() for name, weight in weights.items()}
    for name, weight in found.items():
        if not weight.isfinite().all():
            raise UserError(f"Training has diverged: {name} is not finite. Lower learning_rate.")
    return found


def whole_moments(weights: dict[str, Tensor], optimizer: Any, *, sharded: bool) -> dict[str, Tensor]:
    if sharded:
        from deepspeed.utils import safe_get_full_optimizer_state as whole
    else:

        def whole(weight: Tensor, moment: str) -> Tensor:
            return optimizer.state[weight][moment]

    return {f"{name}/{kind}": whole(weights[name], kind).cpu().contiguous() for name in weights for kind in MOMENTS}


def save_state(path: Path, tensors: dict[str, Tensor], progress: Progress) -> None:
    draft = path.with_suffix(".draft")
    path.parent.mkdir(exist_ok=True)
    try:
        save_file(tensors, draft, metadata={"progress": msgspec.json.encode(progress).decode()})
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def load_state(path: Path, fingerprint: str) -> tuple[dict[str, Tensor], Progress]:
    if not path.exists():
        return {}, Progress(fingerprint)
    progress = read_progress(path)
    if progress.version > 1 and progress.fingerprint != fingerprint:
        raise UserError(f"{path} was saved from other data. Restore the data, or delete that file to start again.")
    return load_file(path), Progress(fingerprint, progress.losses, progress.validation)


def restore_moments(
    weights: dict[str, Tensor], optimizer: Any, tensors: dict[str, Tensor], step: int, *, sharded: bool
) -> None:
    adam = optimizer
    while hasattr(adam, "optimizer"):
        zero, adam = adam, adam.optimizer
    # AdamW makes its state in its first step, over DeepSpeed's flat shards where there are any.
    flat = zero.fp32_partitioned_groups_flat if hasattr(zero, "fp32_partitioned_groups_flat") else None
    for weight in flat or [weight for group in adam.param_groups for weight in group["params"]]:
        count = torch.tensor(float(step), device=weight.device)
        adam.state[weight] = {"step": count} | {kind: torch.zeros_like(weight) for kind in MOMENTS}
    if hasattr(zero, "_lazy_init_hp_params_optimizer_state"):
        zero._lazy_init_hp_params_optimizer_state()
    for name, weight in weights.items():
        for kind in MOMENTS:
            moment = tensors[f"{name}/{kind}"].to(weight.device)
            if sharded:
                from deepspeed.utils import safe_set_full_optimizer_state

                safe_set_full_optimizer_state(weight, moment, kind)
            else:
                adam.state[weight][kind].copy_(moment)
