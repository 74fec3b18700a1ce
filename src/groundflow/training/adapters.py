"""LoRA on everything above the cut."""

from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from peft.tuners import lora
from torch import Tensor, nn

from groundflow.backbones.base import Backbone
from groundflow.config.training import TrainedExperiment


class AccumulatingLora(lora.Linear):
    """peft's layer, without its FP32 copy of the input, and with its scaling and sum done inside the last product."""

    @torch.compiler.disable
    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2).to(self.base_layer.weight.dtype)
        narrow = self.lora_A["default"](self.lora_dropout["default"](rows))
        outputs = self.base_layer(rows)
        outputs.addmm_(narrow, self.lora_B["default"].weight.to(outputs.dtype).T, alpha=self.scaling["default"])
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
