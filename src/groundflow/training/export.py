"""From the trained weights to a finished model and its snapshots, in the same way under every strategy."""

from pathlib import Path

import torch
from peft import PeftModel
from safetensors.torch import load_file
from torch import Tensor

from groundflow.backbones.registry import RECORDED_BUDGET
from groundflow.config.base import Precision
from groundflow.training.adapters import difference, save_adapter
from groundflow.training.objectives import Objective
from groundflow.training.progress import RESUME_STATE, SNAPSHOTS, Progress, snapshot_state, snapshot_steps

ADAPTER = "adapter"


def chosen_step(objective: Objective, progress: Progress) -> int:
    """The step whose weights become the model. Of equally good snapshots, the latest."""
    experiment, last = objective.experiment, len(progress.losses)
    if not experiment.keep_best:
        return last
    scores = dict(progress.validation)
    return max(snapshot_steps(experiment, last), key=lambda step: (scores[step], step))


def export(
    objective: Objective, precision: Precision, system_prompt: str | None, progress: Progress, out: Path
) -> None:
    """The backbone is loaded afresh, as the one under training may be sharded, or may never have been loaded."""
    experiment = objective.experiment
    final = _weights(out / (snapshot_state(chosen_step(objective, progress)) if experiment.keep_best else RESUME_STATE))
    objective.save_head(final, system_prompt, out)
    backbone = objective.load_backbone(torch.device("cpu"), precision)
    if experiment.freeze != "all":
        save_adapter(final, experiment, out / ADAPTER)
        PeftModel.from_pretrained(backbone.model, out / ADAPTER, torch_device="cpu").merge_and_unload(safe_merge=True)
    setattr(backbone.model.config, RECORDED_BUDGET, backbone.processor.max_pixels)
    backbone.model.save_pretrained(out)
    backbone.processor.save(out)

    # A snapshot's base is the finished model around it, so it loads wherever that is, and needs no other.
    for step in snapshot_steps(experiment, len(progress.losses)):
        weights, folder = _weights(out / snapshot_state(step)), out / SNAPSHOTS / f"step-{step}"
        save_adapter(difference(weights, final), experiment, folder, base="../..")
        objective.save_head(weights, system_prompt, folder)


def _weights(state: Path) -> dict[str, Tensor]:
    """Without the optimizer's moments."""
    return {name: tensor for name, tensor in load_file(state).items() if "/" not in name}
