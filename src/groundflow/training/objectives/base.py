"""What an objective gives the loop: the prompt, the loss, and its part of the finished model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from groundflow.backbones.base import Backbone
from groundflow.backbones.loading import load_backbone
from groundflow.config.base import Precision
from groundflow.data.clicks import Click
from groundflow.data.samples import Box, Sample
from groundflow.seg2click.decoder import Context
from groundflow.seg2click.dialogue import Dialogue
from groundflow.training.prompts.base import Prompts


class Head(nn.Module, ABC):
    """What sits on the backbone during training."""

    @abstractmethod
    def forward(self, contexts: Sequence[Context], targets: Sequence[Any]) -> Tensor:
        """The summed loss of a pack's records. In evaluation mode, their hits, if it clicks."""

    def tensors(self) -> dict[str, Tensor]:
        """Its own weights and statistics, by their names in the resume state."""
        return {}

    def calibrate(self, contexts: Iterable[Context]) -> None:
        """Is offered some records before the first step."""

    def fusible_steps(self) -> list[tuple[nn.Module, str]]:
        """The methods that are worth compiling."""
        return []


class Objective(Prompts):
    mean_over_queries = False
    """A step's loss is the mean over all of its queries, and not over its records."""

    def load_backbone(self, device: torch.device, precision: Precision) -> Backbone:
        folder, max_pixels = self.processor.folder, self.processor.max_pixels
        return load_backbone(folder, max_pixels=max_pixels, precision=precision, device=device)

    @abstractmethod
    def targets(self, sample: Sample, dialogue: Dialogue) -> Sequence[Any]:
        """What the head should make of each of the dialogue's queries."""

    @abstractmethod
    def head(self, backbone: Backbone | None, device: torch.device) -> Head:
        """There is no backbone where all that it computes is stored."""

    @abstractmethod
    def save_head(self, tensors: dict[str, Tensor], system_prompt: str | None, folder: Path) -> None:
        """Writes what a grounder needs beside the backbone."""

    def generator_settings(self, system_prompt: str | None) -> dict[str, str | None]:
        """How a generator must ask the model. Empty where the head clicks, and so can count hits itself."""
        return {}


def is_hit(click: Click, box: Box, size: tuple[int, int]) -> bool:
    """The click is on a screenshot of `size`, and the box is in 0-1."""
    if click.x is None or click.y is None:
        return False
    return box[0] <= click.x / size[0] <= box[2] and box[1] <= click.y / size[1] <= box[3]
