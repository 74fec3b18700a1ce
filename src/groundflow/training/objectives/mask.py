"""Seg2Click: a decoder turns each pointer's state into a mask of its target."""

from pathlib import Path
from typing import cast

import torch
from msgspec.structs import replace
from torch import Tensor, nn

from groundflow.backbones.base import Backbone
from groundflow.config.base import Precision
from groundflow.data.samples import Box, Sample
from groundflow.seg2click.checkpoint import load_decoder, new_decoder, save_decoder
from groundflow.seg2click.dialogue import Dialogue
from groundflow.seg2click.embeddings import add_pointer_tokens
from groundflow.training.objectives.base import Objective
from groundflow.training.objectives.mask_head import MaskHead
from groundflow.training.prompts.mask import MaskPrompts

# Nearly every pixel is background. A decoder that learns alone stalls if it must first find that out.
BACKGROUND_LOGIT = -4.0


class MaskObjective(MaskPrompts, Objective):
    def load_backbone(self, device: torch.device, precision: Precision) -> Backbone:
        backbone = super().load_backbone(device, precision)
        add_pointer_tokens(backbone)
        return backbone

    def targets(self, sample: Sample, dialogue: Dialogue) -> list[Box]:
        return sample.boxes

    def head(self, backbone: Backbone | None, device: torch.device) -> MaskHead:
        decoder = load_decoder(self.processor.folder, self.manifest) if self.fine_tuning else new_decoder(self.manifest)
        if self.experiment.freeze == "all" and not self.fine_tuning:
            nn.init.constant_(cast(Tensor, decoder.output.bias), BACKGROUND_LOGIT)
        standardises = "standardised_features" in self.manifest.departures or self.experiment.read_attention
        return MaskHead(
            decoder.to(device),
            needs_statistics=standardises and not self.fine_tuning,
            location_weight=self.experiment.location_loss,
        )

    def save_head(self, tensors: dict[str, Tensor], system_prompt: str | None, folder: Path) -> None:
        weights = {name.removeprefix("decoder."): each for name, each in tensors.items() if name.startswith("decoder.")}
        save_decoder(folder, weights, replace(self.manifest, system_prompt=system_prompt))
