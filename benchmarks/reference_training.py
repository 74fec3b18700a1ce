"""The reference's training step."""

import math
import random
from functools import partial

import torch
from peft import LoraConfig, get_peft_model
from PIL import Image
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.utils.data import DataLoader

from benchmarks.agreement import Gradients, without_dropout
from benchmarks.measure import Measured, forget_peak, now, peak_gb
from benchmarks.reference import LORA, Inputs, Reference, click_prompt
from benchmarks.workload import Screen, Workload
from groundflow.backbones.packing.prefetch import default_workers
from groundflow.config.base import Precision
from groundflow.data.samples import Box

Loaded = tuple[dict[str, Tensor], list[list[Box]]]


def load_batch(inputs: Inputs, instructions: int, screens: list[Screen]) -> Loaded:
    targets = [screen.targets[:instructions] for screen in screens]
    texts = [click_prompt([text for text, _ in each], closing="<|diff_marker|>\n") for each in targets]
    images = [Image.open(screen.path).convert("RGB") for screen in screens]
    return inputs(images, texts), [[box for _, box in each] for each in targets]


def record_loss(logits: Tensor, boxes: list[Box]) -> Tensor:
    logits = logits.float()
    target, (height, width) = torch.zeros_like(logits), logits.shape[1:]
    for mask, (x0, y0, x1, y1) in zip(target, boxes, strict=True):
        mask[math.floor(y0 * height) : math.ceil(y1 * height), math.floor(x0 * width) : math.ceil(x1 * width)] = 1
    p, t = logits.sigmoid().flatten(1), target.flatten(1)
    dice = 1 - (2 * (p * t).sum(1) + 1) / (p.sum(1) + t.sum(1) + 1)
    return (binary_cross_entropy_with_logits(logits, target) + dice.mean()) / 2


class ReferenceTraining:
    def __init__(self, work: Workload, precision: Precision = "auto") -> None:
        self.work, self.reference = work, Reference(work.model, work.device, precision)
        model = self.reference.model
        get_peft_model(model, LoraConfig(**LORA))
        self.reference.train()
        self.weights = {name: each for name, each in self.reference.named_parameters() if each.requires_grad}
        # On a CPU a larger batch only adds padding, and in FP32 two records hardly fit in 24 GB.
        self.batch_size = 4 if work.on_gpu and not self.reference.windowed else 1
        self._checkpoint(model.model.language_model, self.reference.windowed)
        # For each mix of sizes that has been tried: whether it fits in memory as the reference runs it.
        self.fits: dict[tuple, bool] = {}

    def backward(self, loaded: Loaded, records: int) -> float:
        (inputs, boxes), reference = loaded, self.reference
        with torch.autocast(reference.device.type, torch.bfloat16, enabled=reference.dtype == torch.bfloat16):
            loss = sum(map(record_loss, reference(inputs), boxes), torch.tensor(0.0)) / records
        loss.backward()
        return loss.item()

    def gradients(self, screens: list[Screen], instructions: int, initial: dict[str, Tensor]) -> Gradients:
        """Without dropout, from the given weights."""
        inputs = without_dropout(self.reference).inputs
        for name, weight in initial.items():
            self.weights[name].data.copy_(weight)
        loss = sum(self.backward(load_batch(inputs, instructions, [each]), len(screens)) for each in screens)
        by_weight = {name: weight.grad.cpu() for name, weight in self.weights.items()}
        self.reference.train().zero_grad()
        return Gradients(loss, by_weight)

    def epoch(self, instructions: int) -> Measured:
        """One step, from the first batch's arrival. Finding out which batches fit is the warm-up."""
        work = self.work
        order = random.Random(0).sample(work.screens, len(work.screens))
        groups = [order[at : at + self.batch_size] for at in range(0, len(order), self.batch_size)]
        batches = [batch for group in groups for batch in self._fitting(group)]
        optimizer = torch.optim.AdamW(self.weights.values(), 1e-4, weight_decay=0, fused=True)
        loader = DataLoader(
            batches,
            batch_size=None,
            collate_fn=partial(load_batch, self.reference.inputs, instructions),
            num_workers=default_workers(work.device),
            multiprocessing_context="fork" if work.on_gpu else None,
            pin_memory=work.on_gpu,
        )
        self.reference.zero_grad()
        forget_peak()
        started = None
        for screens, loaded in zip(batches, loader, strict=True):
            started = started or now()
            self._checkpoint(self.reference.model.model.visual, not self.fits[_mix(screens)])
            self.backward(loaded, len(order))
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return Measured(now() - started, peak_gb())

    def _fitting(self, screens: list[Screen]) -> list[list[Screen]]:
        """A batch that does not fit is halved, and a record that does not fit alone checkpoints the vision tower."""
        if _mix(screens) not in self.fits:
            self.fits[_mix(screens)] = self._try(screens)
        if self.fits[_mix(screens)] or len(screens) == 1:
            return [screens]
        return self._fitting(screens[: len(screens) // 2]) + self._fitting(screens[len(screens) // 2 :])

    def _try(self, screens: list[Screen]) -> bool:
        self._checkpoint(self.reference.model.model.visual, False)
        # With a margin for the optimizer's state.
        self._limit_memory(0.93)
        try:
            self.backward(load_batch(self.reference.inputs, 5, screens), 1)
        except torch.OutOfMemoryError:
            return False
        finally:
            self._limit_memory(1.0)
        return True

    def _limit_memory(self, share: float) -> None:
        if self.work.on_gpu:
            torch.cuda.set_per_process_memory_fraction(share)

    @staticmethod
    def _checkpoint(part: torch.nn.Module, enabled: bool) -> None:
        part._set_gradient_checkpointing(enabled, partial(torch.utils.checkpoint.checkpoint, use_reentrant=False))


def _mix(screens: list[Screen]) -> tuple:
    return tuple(sorted(screen.size for screen in screens))
