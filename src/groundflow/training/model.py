"""The part of Seg2Click that lies above what is stored."""

from collections.abc import Iterable, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from groundflow.backbones.base import Backbone
from groundflow.backbones.devices import resolve_dtype
from groundflow.backbones.grid import Pixels, Vision
from groundflow.backbones.loading import load_backbone
from groundflow.prefeatures.recipe import Recipe
from groundflow.seg2click.checkpoint import load_decoder, new_decoder
from groundflow.seg2click.decoder import Context, Standardiser
from groundflow.seg2click.manifest import read_manifest
from groundflow.seg2click.pointers import add_pointer_tokens
from groundflow.training.adapters import add_lora
from groundflow.training.batches import Batch, Record
from groundflow.training.execution import Execution
from groundflow.training.head import Head

# Nearly every pixel is background. A decoder that learns alone stalls if it must first find that out.
BACKGROUND_LOGIT = -4.0


def pointing_backbone(recipe: Recipe, device: torch.device, dtype: torch.dtype) -> Backbone:
    backbone = load_backbone(
        recipe.processor.folder,
        max_pixels=recipe.processor.max_pixels,
        precision="bf16" if dtype == torch.bfloat16 else "fp32",
        device=device,
    )
    add_pointer_tokens(backbone)
    return backbone


class TrainingModel(nn.Module):
    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        super().__init__()
        experiment = self.experiment = recipe.experiment
        self.device, self.dtype = device, resolve_dtype(experiment.precision, device)
        all_stored = experiment.freeze == "all" and experiment.prefeatures
        self.backbone = None if all_stored else pointing_backbone(recipe, device, self.dtype)
        torch.manual_seed(experiment.seed)
        folder = recipe.processor.folder
        self.fine_tuning = read_manifest(folder) is not None
        decoder = load_decoder(folder, recipe.manifest) if self.fine_tuning else new_decoder(recipe.manifest)
        if experiment.freeze == "all" and not self.fine_tuning:
            nn.init.constant_(cast(Tensor, decoder.output.bias), BACKGROUND_LOGIT)
        self.head = Head(decoder.to(device))
        if self.backbone and experiment.freeze != "all":
            add_lora(self.backbone, experiment)
        self.execution = Execution(self.backbone, self.head, experiment, device)

    def forward(self, batch: Batch) -> Tensor:
        self.execution.plan([record.dialogue for record in batch.records])
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
            return self.head(self.contexts(batch.records), [record.boxes for record in batch.records])

    def contexts(self, records: Sequence[Record]) -> list[Context]:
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
            states = backbone.language([record.dialogue.prompt for record in records], visions, resume=resume)
            read = [record.dialogue.read(each) for record, each in zip(records, states, strict=True)]
        return [
            Context(record.dialogue.grid, vision.features, *language)
            for record, vision, language in zip(records, visions, read, strict=True)
        ]

    @torch.no_grad()
    def fit_standardisers(self, records: Iterable[Record]) -> None:
        standardisers = self.head.decoder.standardise
        if isinstance(standardisers[0], Standardiser) and not self.fine_tuning:
            contexts = [self.contexts([record])[0] for record in records]
            features = zip(*((each.vision, each.states, each.queries) for each in contexts), strict=True)
            for standardiser, examples in zip(standardisers, features, strict=True):
                cast(Standardiser, standardiser).fit(examples)

    def trainable(self) -> dict[str, nn.Parameter]:
        adapters = self.backbone.named_parameters("backbone") if self.backbone else ()
        weights = [*adapters, *self.head.decoder.named_parameters("decoder")]
        return {name: weight for name, weight in weights if weight.requires_grad}

    def statistics(self) -> dict[str, Tensor]:
        return dict(self.head.decoder.named_buffers("decoder"))
