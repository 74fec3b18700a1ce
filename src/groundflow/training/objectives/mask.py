"""Seg2Click: a decoder turns each pointer's state into a mask of its target."""

from pathlib import Path
from typing import cast

import torch
from msgspec.structs import replace
from torch import Tensor, nn

from groundflow.backbones.base import Backbone
from groundflow.backbones.processor import Processor
from groundflow.config.base import Precision
from groundflow.config.training import TrainedExperiment
from groundflow.data.samples import Box, Sample
from groundflow.seg2click.checkpoint import load_decoder, new_decoder, save_decoder
from groundflow.seg2click.dialogue import SYSTEM_PROMPT, Dialogue, DialogueBuilder
from groundflow.seg2click.manifest import (
    DEPARTING_ARCHITECTURE,
    RELEASED_ARCHITECTURE,
    DecoderManifest,
    Departure,
    read_manifest,
    system_prompt_for,
)
from groundflow.seg2click.pointers import add_pointer_tokens
from groundflow.training.objectives.base import Objective
from groundflow.training.objectives.mask_head import MaskHead

# Nearly every pixel is background. A decoder that learns alone stalls if it must first find that out.
BACKGROUND_LOGIT = -4.0


class MaskObjective(Objective):
    def __init__(self, experiment: TrainedExperiment, processor: Processor) -> None:
        super().__init__(experiment, processor)
        inherited = read_manifest(processor.folder)
        self.fine_tuning = inherited is not None
        self.manifest = inherited or _new_manifest(experiment, processor)
        self.system_prompt = system_prompt_for(processor.folder, self.manifest, experiment.system_prompt)
        before_pointer = "query_before_pointer" in self.manifest.departures
        self.dialogues = DialogueBuilder(processor, self.system_prompt, before_pointer=before_pointer)

    def load_backbone(self, device: torch.device, precision: Precision) -> Backbone:
        backbone = super().load_backbone(device, precision)
        add_pointer_tokens(backbone)
        return backbone

    def dialogue(self, sample: Sample) -> Dialogue:
        return self.dialogues.sample(sample, independent=self.experiment.independent_queries)

    def targets(self, sample: Sample, dialogue: Dialogue) -> list[Box]:
        return sample.boxes

    def head(self, backbone: Backbone | None, device: torch.device) -> MaskHead:
        if self.fine_tuning:
            return MaskHead(load_decoder(self.processor.folder, self.manifest).to(device), needs_statistics=False)
        decoder = new_decoder(self.manifest)
        if self.experiment.freeze == "all":
            nn.init.constant_(cast(Tensor, decoder.output.bias), BACKGROUND_LOGIT)
        return MaskHead(decoder.to(device), needs_statistics="standardised_features" in self.manifest.departures)

    def save_head(self, tensors: dict[str, Tensor], system_prompt: str | None, folder: Path) -> None:
        weights = {name.removeprefix("decoder."): each for name, each in tensors.items() if name.startswith("decoder.")}
        save_decoder(folder, weights, replace(self.manifest, system_prompt=system_prompt))


def _new_manifest(experiment: TrainedExperiment, processor: Processor) -> DecoderManifest:
    departures: list[Departure] = ["tiled_screenshot"] if processor.tiled else []
    if experiment.freeze == "all":
        departures += ["query_before_pointer", "standardised_features"]
    return DecoderManifest(
        weights="phase1_mask_decoder.safetensors",
        decoder_architecture=DEPARTING_ARCHITECTURE if departures else RELEASED_ARCHITECTURE,
        hidden_size=processor.hidden_size,
        decoder_channels=experiment.decoder_channels,
        pixel_shuffle_factor=processor.mask_cell,
        system_prompt=SYSTEM_PROMPT,
        departures=tuple(departures),
    )
