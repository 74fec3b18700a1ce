"""From the last resume state to a finished model, in the same way under every strategy."""

from pathlib import Path

import torch
from peft import PeftModel
from safetensors.torch import load_file

from groundflow.backbones.registry import RECORDED_BUDGET
from groundflow.config.base import Precision
from groundflow.training.adapters import save_adapter
from groundflow.training.objectives import Objective
from groundflow.training.progress import RESUME_STATE

ADAPTER = "adapter"


def export(objective: Objective, precision: Precision, system_prompt: str | None, out: Path) -> None:
    """The backbone is loaded afresh, as the one under training may be sharded, or may never have been loaded."""
    tensors = {name: tensor for name, tensor in load_file(out / RESUME_STATE).items() if "/" not in name}
    objective.save_head(tensors, system_prompt, out)
    backbone = objective.load_backbone(torch.device("cpu"), precision)
    if objective.experiment.freeze != "all":
        save_adapter(tensors, objective.experiment, out / ADAPTER)
        PeftModel.from_pretrained(backbone.model, out / ADAPTER, torch_device="cpu").merge_and_unload(safe_merge=True)
    setattr(backbone.model.config, RECORDED_BUDGET, backbone.processor.max_pixels)
    backbone.model.save_pretrained(out)
    backbone.processor.save(out)
