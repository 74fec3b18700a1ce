"""An experiment's settings, as AdamW, accelerate and DeepSpeed take them."""

import math

import torch
from accelerate import Accelerator, DeepSpeedPlugin, DistributedDataParallelKwargs, PartialState
from torch import nn
from transformers.integrations.deepspeed import unset_hf_deepspeed_config

from groundflow.config.training import TrainedExperiment


def new_accelerator(experiment: TrainedExperiment, device: torch.device) -> Accelerator:
    trackers = experiment.report_to or None
    if experiment.strategy == "ddp":
        handlers = [DistributedDataParallelKwargs(broadcast_buffers=False)]
        return Accelerator(cpu=device.type == "cpu", kwargs_handlers=handlers, log_with=trackers)
    if device.type == "cpu":
        # Joins the ranks. An Accelerator that is told to use CPUs would leave DeepSpeed out.
        PartialState(cpu=True)
    # DeepSpeed's own BF16 mode would round the decoder and LoRA too, so it is left off, and the model autocasts.
    config = {
        "zero_optimization": {"stage": 3 if experiment.strategy == "zero3" else 2},
        "train_micro_batch_size_per_gpu": 1,
        "gradient_accumulation_steps": 1,
        "gradient_clipping": experiment.max_grad_norm,
    }
    accelerator = Accelerator(deepspeed_plugin=DeepSpeedPlugin(hf_ds_config=config), log_with=trackers)
    # Or transformers would shard every model that is loaded from now on, such as the one for the export.
    unset_hf_deepspeed_config()
    return accelerator


def new_optimizer(model: nn.Module, experiment: TrainedExperiment) -> torch.optim.AdamW:
    """Biases and norms do not decay."""
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    groups = [
        {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": experiment.weight_decay},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW([group for group in groups if group["params"]], experiment.learning_rate, fused=True)


def learning_rate(experiment: TrainedExperiment, done: int, steps: int) -> float:
    """For the step after `done` steps: a linear warm-up, and then a cosine down to zero."""
    warmup = experiment.warmup_steps
    if done < warmup:
        return experiment.learning_rate * (done / warmup)
    return experiment.learning_rate * (0.5 * (1 + math.cos(math.pi * ((done - warmup) / (steps - warmup)))))
