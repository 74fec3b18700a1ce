"""An experiment's settings, as transformers' Trainer and DeepSpeed take them."""

from pathlib import Path

import torch
from transformers import TrainingArguments

from groundflow.config.training import TrainedExperiment


def arguments(experiment: TrainedExperiment, device: torch.device, out: Path) -> TrainingArguments:
    # DeepSpeed's own BF16 mode would round the decoder and LoRA too, so it is left off, and the model autocasts.
    deepspeed = {
        "zero_optimization": {"stage": 3 if experiment.strategy == "zero3" else 2},
        "train_micro_batch_size_per_gpu": 1,
        "gradient_accumulation_steps": 1,
        "gradient_clipping": experiment.max_grad_norm,
    }
    args = TrainingArguments(
        output_dir=str(out),
        use_cpu=device.type == "cpu",
        per_device_train_batch_size=1,
        learning_rate=experiment.learning_rate,
        lr_scheduler_type="cosine",
        warmup_steps=experiment.warmup_steps,
        weight_decay=experiment.weight_decay,
        max_grad_norm=experiment.max_grad_norm,
        optim="adamw_torch_fused",
        seed=experiment.seed,
        save_strategy="no",
        report_to="none",
        disable_tqdm=False,
        logging_nan_inf_filter=False,
        ddp_find_unused_parameters=False,
        ddp_broadcast_buffers=False,
        deepspeed=None if experiment.strategy == "ddp" else deepspeed,
    )
    # Alone with several GPUs in sight, Trainer would reach for DataParallel.
    args._n_gpu = min(args.n_gpu, 1)
    return args
