"""LoRA on everything above the cut."""

from typing import Any

from peft import LoraConfig, get_peft_model
from peft.tuners.lora import LoraLayer
from torch import nn

from groundflow.backbones.base import Backbone
from groundflow.config.training import TrainedExperiment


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
    for module in adapted.modules():
        if isinstance(module, LoraLayer):
            # peft would copy each input to FP32, only for autocast to copy it back.
            module.cast_input_dtype_enabled = False
    return adapted
