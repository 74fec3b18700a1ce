"""One step's loss and gradients, without dropout, and holding them against a baseline's."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from benchmarks.measure import agree
from groundflow.training.model import TrainingModel
from groundflow.training.schedule import Draw, Pack
from tests.runs import Run

# Relative, by where values are rounded to BF16. In the layers, both sides do that in different places.
LOSS_LIMITS = {"layers": 0.01, "prefeatures": 0.002, "nowhere": 1e-4}
GRADIENT_LIMITS = {"layers": 0.15, "prefeatures": 0.03, "nowhere": 1e-3}


class Gradients(NamedTuple):
    loss: float
    by_weight: dict[str, Tensor]
    rounded_in: str = "nowhere"


def our_gradients(run: Run, device: torch.device, initial: dict[str, Tensor], lora_spread: float = 0.002) -> Gradients:
    """The gradients of all its records in one pack. The first call fills `initial`, and later ones start from it.

    `lora_spread` is that of LoRA's B, which at its usual zero leaves A without a gradient.
    """
    loader = run.loader()
    model = without_dropout(TrainingModel(loader.objective, device))
    weights = {name.removeprefix("backbone."): weight for name, weight in model.trainable().items()}
    for name, weight in weights.items():
        if name not in initial:
            initial[name] = weight.detach().cpu() + lora_spread * ("lora_B" in name) * torch.randn(weight.shape)
        weight.data.copy_(initial[name])
    draws = [Draw(record) for record in loader.selection.training.tolist()]
    loss = model(loader(Pack(draws, 1, True))) / sum(loader.size(draw).terms for draw in draws)
    loss.backward()
    rounded_in = "layers" if model.precision == "bf16" else "prefeatures" if run.experiment.stores_vision else "nowhere"
    return Gradients(loss.item(), {name: weight.grad.cpu() for name, weight in weights.items()}, rounded_in)


def without_dropout(model: Any) -> Any:
    """In training mode otherwise."""
    for module in model.train().modules():
        if isinstance(module, nn.Dropout):
            module.eval()
    return model


def gradient_errors(found: Gradients, expected: Gradients) -> Iterator[tuple[str, float]]:
    """Relative, and for each part by itself: the decoder's gradients are so large that they would hide the others."""
    for part in ("decoder", "language_model", "visual"):
        if names := [name for name in found.by_weight if part in name.split(".")]:
            a, b = (torch.cat([side.by_weight[name].flatten() for name in names]) for side in (found, expected))
            yield part, ((a - b).double().norm() / b.double().norm()).item()


def compare(ours: Gradients, theirs: Gradients) -> dict[str, float]:
    errors = {"loss_error": agree("the loss", abs(ours.loss / theirs.loss - 1), LOSS_LIMITS[ours.rounded_in])}
    for part, error in gradient_errors(ours, theirs):
        errors[f"{part}_gradient_error"] = agree(f"{part} gradients", error, GRADIENT_LIMITS[ours.rounded_in])
    return errors
