"""The part of the model that lies above what is stored."""

from collections.abc import Iterable, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from groundflow.backbones.devices import resolve_precision
from groundflow.backbones.grid import Pixels, Vision
from groundflow.seg2click.attention import read_dialogues
from groundflow.seg2click.decoder import Context
from groundflow.training.adapters import add_lora
from groundflow.training.batches import Batch, LoadedRecord
from groundflow.training.execution import Execution
from groundflow.training.objectives import Objective


class TrainingModel(nn.Module):
    def __init__(self, objective: Objective, device: torch.device) -> None:
        super().__init__()
        experiment = self.experiment = objective.experiment
        self.device, self.precision = device, resolve_precision(experiment.precision, device)
        all_stored = experiment.freeze == "all" and experiment.prefeatures
        self.backbone = None if all_stored else objective.load_backbone(device, self.precision)
        torch.manual_seed(experiment.seed)
        self.head = objective.head(self.backbone, device)
        if self.backbone and experiment.freeze != "all":
            add_lora(self.backbone, experiment)
        self.execution = Execution(self.backbone, self.head, experiment, device)

    def forward(self, batch: Batch) -> Tensor:
        self.execution.plan([record.dialogue for record in batch.records])
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16"):
            return self.head(self.contexts(batch.records), [record.targets for record in batch.records])

    def contexts(self, records: Sequence[LoadedRecord]) -> list[Context]:
        backbone, cut = self.backbone, self.experiment.freeze
        screenshots = [record.screenshot for record in records]
        if backbone and not self.experiment.stores_vision:
            visions = backbone.vision(cast(list[Pixels], screenshots))
        else:
            stored = cast(list[Vision], screenshots)
            visions = [Vision(each.features.to(self.device, non_blocking=True), each.deepstack) for each in stored]
        if backbone is None:
            read = [tuple(part.to(self.device, non_blocking=True) for part in record.language) for record in records]
        else:
            resume = (int(cut), [record.language[0] for record in records]) if self.experiment.stores_language else None
            read = read_dialogues(backbone, [record.dialogue for record in records], visions, resume)
        return [
            Context(record.dialogue.grid, vision.features, *language)
            for record, vision, language in zip(records, visions, read, strict=True)
        ]

    @torch.no_grad()
    def calibrate(self, records: Iterable[LoadedRecord]) -> None:
        with torch.compiler.set_stance("force_eager"):  # Without gradients, each step would be compiled once more.
            self.head.calibrate(self.contexts([record])[0] for record in records)

    def trainable(self) -> dict[str, Tensor]:
        adapters = dict(self.backbone.named_parameters("backbone")) if self.backbone else {}
        return {name: weight for name, weight in (adapters | self.head.tensors()).items() if weight.requires_grad}

    def statistics(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in self.head.tensors().items() if not tensor.requires_grad}
