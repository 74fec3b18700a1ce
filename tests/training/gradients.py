"""One step's loss and gradients, and comparing two of them."""

import pytest
import torch

from groundflow.training.model import TrainingModel
from groundflow.training.schedule import Draw, Pack

CPU = torch.device("cpu")


def loss_and_gradients(run, packs=((0, 1, 2, 3),), device=CPU):
    loader = run.loader()
    model = TrainingModel(loader.objective, device).train()
    model.calibrate(loader.record(Draw(number)) for number in range(4))
    # LoRA's B and the fusion's last layer start at zero, which would leave half of the gradients zero.
    generator = torch.Generator().manual_seed(0)
    for weight in model.trainable().values():
        weight.data += 0.02 * torch.randn(weight.shape, generator=generator).to(device)
    total = 0.0
    for records in packs:
        loss = model(loader(Pack([Draw(number) for number in records], 1, True))) / 4
        loss.backward()
        total += loss.item()
    return total, {name: weight.grad.cpu() for name, weight in model.trainable().items()}


def assert_same(first, second, tolerance):
    assert first[0] == pytest.approx(second[0], rel=tolerance / 4)
    assert first[1].keys() == second[1].keys()
    for part in {name.split(".")[0] for name in first[1]}:
        a, b = (torch.cat([g.flatten() for n, g in each[1].items() if n.startswith(part)]) for each in (first, second))
        assert (a - b).norm() < tolerance * b.norm()
