"""LoRA on everything above the cut."""

from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from peft.tuners import lora
from safetensors.torch import save_file
from torch import Tensor, nn

from groundflow.backbones.base import Backbone
from groundflow.backbones.folders import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from groundflow.config.training import TrainedExperiment
from groundflow.data.jsonl import write_json


class AccumulatingLora(lora.Linear):
    """peft's layer, without its FP32 copy of the input, and with its scaling and sum done inside the last product."""

    @torch.compiler.disable
    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2).to(self.base_layer.weight.dtype)
        down, up = (part["default"].weight.to(rows.dtype).T for part in (self.lora_A, self.lora_B))
        narrow = self.lora_dropout["default"](rows) @ down
        outputs = self.base_layer(rows).addmm_(narrow, up, alpha=self.scaling["default"])
        return outputs.view(*inputs.shape[:-1], -1)


def add_lora(backbone: Backbone, experiment: TrainedExperiment) -> Any:
    """Changes the backbone in place. Returns peft's handle, which merges."""
    cut = experiment.freeze
    trained = list(backbone.text_model.layers[cut if isinstance(cut, int) else 0 :])
    if cut == "none":
        trained += backbone.vision_modules
    linear = {module for part in trained for module in part.modules() if isinstance(module, nn.Linear)}
    config = LoraConfig(
        r=experiment.lora_rank,
        lora_alpha=experiment.lora_alpha,
        lora_dropout=experiment.lora_dropout,
        target_modules=[name for name, module in backbone.model.named_modules() if module in linear],
    )
    adapted = get_peft_model(backbone.model, config)
    # ZeRO-3 gathers a weight only when its own module is called.
    if experiment.strategy != "zero3":
        for module in adapted.modules():
            if isinstance(module, lora.Linear):
                module.__class__ = AccumulatingLora
    return adapted


def save_adapter(tensors: dict[str, Tensor], experiment: TrainedExperiment, folder: Path, base: str | None) -> None:
    """In peft's format. peft itself would need the live model, and would write its layers in an order that varies."""
    matrices = {
        name.removeprefix("backbone.model.").replace(".default.", "."): tensor
        for name, tensor in tensors.items()
        if name.startswith("backbone.")
    }
    rank = next((len(matrix) for name, matrix in matrices.items() if ".lora_A." in name), experiment.lora_rank)
    config = {
        "peft_type": "LORA",
        "base_model_name_or_path": base,
        "r": rank,
        "lora_alpha": experiment.lora_alpha * rank // experiment.lora_rank,
        "lora_dropout": experiment.lora_dropout,
        "target_modules": sorted({name.partition(".lora_")[0] for name in matrices}),
    }
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / ADAPTER_CONFIG, config)
    weights = {f"base_model.model.{name}": matrix for name, matrix in matrices.items()}
    save_file(weights, folder / ADAPTER_WEIGHTS, metadata={"format": "pt"})


def difference(wanted: dict[str, Tensor], merged: dict[str, Tensor]) -> dict[str, Tensor]:
    """An adapter of twice the rank, which takes `merged` out of a model and puts `wanted` in: B A - B' A'."""
    downs = {name: torch.cat([wanted[name], merged[name]]) for name in wanted if ".lora_A." in name}
    return downs | {name: torch.cat([wanted[name], -merged[name]], dim=1) for name in wanted if ".lora_B." in name}
