"""From the trained weights to a finished model and its snapshots, in the same way under every strategy."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from groundflow.backbones.base import Backbone
from groundflow.backbones.registry import RECORDED_BUDGET
from groundflow.config.base import Precision
from groundflow.training.adapters import add_lora, difference, save_adapter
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
    experiment = objective.experiment
    final = _weights(out / (snapshot_state(chosen_step(objective, progress)) if experiment.keep_best else RESUME_STATE))
    objective.save_head(final, system_prompt, out)
    if experiment.freeze != "all":
        # A Hub name means something to whoever gets the adapter, and a path does not.
        base = None if Path(experiment.backbone).expanduser().is_dir() else experiment.backbone
        save_adapter(final, experiment, out / ADAPTER, base)
    backbone = merged_backbone(objective, final, torch.device("cpu"), precision)
    backbone.model.save_pretrained(out)
    backbone.processor.save(out)

    # A snapshot's base is the finished model around it, so it loads wherever that is, and needs no other.
    for step in snapshot_steps(experiment, len(progress.losses)):
        weights, folder = _weights(out / snapshot_state(step)), out / SNAPSHOTS / f"step-{step}"
        save_adapter(difference(weights, final), experiment, folder, "../..")
        objective.save_head(weights, system_prompt, folder)


def merged_backbone(
    objective: Objective, weights: dict[str, Tensor], device: torch.device, precision: Precision
) -> Backbone:
    """Loaded afresh, as the one under training may be sharded, or may never have been loaded."""
    backbone = objective.load_backbone(device, precision)
    if objective.experiment.freeze != "all":
        adapted = add_lora(backbone, objective.experiment)
        for name, weight in backbone.named_parameters("backbone"):
            if weight.requires_grad:
                weight.data.copy_(weights[name])
        adapted.merge_and_unload(safe_merge=True)
    for config in (backbone.model.config, backbone.processor.config):  # Validation shows screenshots by the second.
        setattr(config, RECORDED_BUDGET, backbone.processor.max_pixels)
    return backbone.eval()


def _weights(state: Path) -> dict[str, Tensor]:
    """Without the optimizer's moments."""
    return {name: tensor for name, tensor in load_file(state).items() if "/" not in name}
