"""`objective: coordinates` against TRL's SFTTrainer, with the same tokens, LoRA and loss."""

import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import datasets
import torch
import trl
from peft import LoraConfig
from torch import Tensor
from transformers import AutoProcessor, PrinterCallback, TrainerCallback
from transformers.image_utils import SizeDict

from benchmarks.agreement import Gradients, compare, our_gradients, without_dropout
from benchmarks.measure import Measured, forget_peak, now, peak_gb, result
from benchmarks.reference import IMAGE, LORA, MAX_PIXELS, MIN_PIXELS, empty_thought, plain_model
from benchmarks.timed_training import as_in_training, our_steps, prepared
from benchmarks.training import epochs
from benchmarks.workload import WARM_UP_STEPS, Screen, Workload
from groundflow.backbones.packing.prefetch import default_workers
from groundflow.backbones.processor import load_processor
from groundflow.generation.coordinates import space_of
from groundflow.seg2click.dialogue import SYSTEM_PROMPT

INSTRUCTIONS = 5
# The loss covers each answer with its end of turn.
TEMPLATE = (
    "{% for turn in messages %}{{ '' if loop.first else '\n' }}<|im_start|>{{ turn.role + '\n' }}"
    "{% if turn.role == 'assistant' %}{{ 'THOUGHT' }}"
    "{% generation %}{{ turn.content[0].text }}<|im_end|>{% endgeneration %}"
    "{% else %}{% for part in turn.content %}{{ 'IMAGE' if part.type == 'image' else part.text }}{% endfor %}<|im_end|>"
    "{% endif %}{% endfor %}{{ '\n<|im_start|>assistant\nTHOUGHT' if add_generation_prompt }}"
)


class Settings(NamedTuple):
    batch_size: int
    gradient_checkpointing: bool


# The fastest that fits is the baseline. On a CPU a larger batch only adds padding, and checkpointing only work.
TRIED = {
    "cuda": [Settings(size, checkpointing) for checkpointing in (False, True) for size in (1, 2, 4)],
    "cpu": [Settings(1, False)],
}


class Clock(TrainerCallback):
    """Notes the time before the first step and after each."""

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        self.marks = [now()]

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.marks.append(now())


def conversations(work: Workload, screens: list[Screen], instructions: int) -> datasets.Dataset:
    processor, rows = load_processor(work.plain_model), []
    for screen in screens:
        space = space_of(processor.coordinates, screen.size, processor.resized_size(processor.grid(*screen.size)))
        messages = [{"role": "system", "content": SYSTEM_PROMPT}]
        for text, (x0, y0, x1, y1) in screen.targets[:instructions]:
            answer = f"({round((x0 + x1) / 2 * space.width)},{round((y0 + y1) / 2 * space.height)})"
            messages += [{"role": "user", "content": text}, {"role": "assistant", "content": answer}]
        rows.append({"image": str(screen.path), "messages": messages})
    return datasets.Dataset.from_list(rows).cast_column("image", datasets.Image())


def sft_trainer(work: Workload, dataset: datasets.Dataset, settings: Settings) -> trl.SFTTrainer:
    """TRL refuses packing and padding-free batches for images."""
    model = plain_model(work.plain_model, work.device, work.precision)
    processor = AutoProcessor.from_pretrained(work.plain_model)
    processor.image_processor.size = SizeDict(shortest_edge=MIN_PIXELS, longest_edge=MAX_PIXELS)
    processor.chat_template = TEMPLATE.replace("IMAGE", IMAGE).replace("THOUGHT", empty_thought(model))
    config = trl.SFTConfig(
        output_dir=str(work.scratch / "trl"),
        per_device_train_batch_size=settings.batch_size,
        gradient_accumulation_steps=len(work.screens) // settings.batch_size,
        activation_checkpointing=settings.gradient_checkpointing,
        num_train_epochs=1,
        train_sampling_strategy="sequential",
        assistant_only_loss=True,
        max_length=None,
        learning_rate=1e-4,
        optim="adamw_torch_fused",
        bf16=work.precision == "bf16",
        use_cpu=not work.on_gpu,
        dataloader_num_workers=default_workers(work.device),
        dataloader_multiprocessing_context="fork" if work.on_gpu else None,
        dataloader_pin_memory=work.on_gpu,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trainer = trl.SFTTrainer(
        model, config, train_dataset=dataset, processing_class=processor, peft_config=LoraConfig(**LORA)
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


def their_gradients(work: Workload, screens: list[Screen], instructions: int, initial: dict[str, Tensor]) -> Gradients:
    dataset = conversations(work, screens, instructions)
    trainer = sft_trainer(work, dataset, Settings(1, False))
    weights = {name: each for name, each in trainer.model.base_model.named_parameters() if each.requires_grad}
    if weights.keys() != initial.keys():
        raise AssertionError(f"Only one side trains {min(weights.keys() ^ initial.keys())}.")
    for name, weight in weights.items():
        weight.data.copy_(initial[name])
    batches = [trainer.data_collator([row]).to(work.device) for row in dataset]
    labels, total = sum(int((batch["labels"] != -100).sum()) for batch in batches), 0.0
    for batch in batches:
        with torch.autocast(work.device.type, torch.bfloat16, enabled=work.precision == "bf16"):
            loss = trainer.compute_loss(without_dropout(trainer.model), batch, num_items_in_batch=labels)
        loss.backward()
        total += loss.item()
    return Gradients(total, {name: weight.grad.cpu() for name, weight in weights.items()})


def their_steps(work: Workload, settings: Settings) -> Measured | None:
    """The time of one step, if it fits. All steps are one epoch, so that its workers load ahead as ours do."""
    order = random.Random(0).sample(work.screens, len(work.screens)) * epochs(work, "none")
    forget_peak()
    trainer = sft_trainer(work, conversations(work, order, INSTRUCTIONS), settings)
    trainer.add_callback(clock := Clock())
    try:
        trainer.train()
    except torch.OutOfMemoryError:
        return None
    timed = clock.marks[WARM_UP_STEPS:]
    return Measured((timed[-1] - timed[0]) / (len(timed) - 1), peak_gb())


def run(work: Workload) -> Iterator[dict[str, Any]]:
    common = {"backbone": str(work.plain_model), "objective": "coordinates", "freeze": "none"}
    with as_in_training(work):
        initial: dict[str, Tensor] = {}
        found = our_gradients(prepared(work, work.checked, 2, **common), work.device, initial)
        # Before any Trainer, whose settings would stay behind in accelerate's global state.
        training = prepared(work, work.screens, INSTRUCTIONS, epochs=epochs(work, "none"), **common)
        ours, details = our_steps(work, training)
        errors = compare(found, their_gradients(work, work.checked, 2, initial))
        whole_steps = [each for each in TRIED[work.device.type] if len(work.screens) % each.batch_size == 0]
        fitting = {each: measured for each in whole_steps if (measured := their_steps(work, each))}
    best = min(fitting, key=lambda settings: fitting[settings].seconds)
    baseline = {"trl": trl.__version__, "baseline_settings": best._asdict()}
    yield result("train-coordinates", ours, fitting[best], **baseline, **details, **errors)
