"""The baseline for masks: the same backbone learns to write each target's centre, as text."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear
from torch.utils.checkpoint import checkpoint

from groundflow.backbones.base import Backbone
from groundflow.backbones.folders import PROMPT_FILE
from groundflow.backbones.packing.forest import to_device
from groundflow.data.jsonl import write_json
from groundflow.data.samples import Sample
from groundflow.seg2click.decoder import Context
from groundflow.seg2click.dialogue import Dialogue
from groundflow.training.objectives.base import Head, Objective
from groundflow.training.prompts.coordinates import CoordinatesPrompts

# Logits that exist at once: half a gigabyte in FP32.
CHUNK_LOGITS = 1 << 27


class CoordinatesObjective(CoordinatesPrompts, Objective):
    mean_over_queries = True

    def targets(self, sample: Sample, dialogue: Dialogue) -> list[int]:
        ids = dialogue.prompt.ids
        return [ids[query + 1] for query in dialogue.queries]

    def head(self, backbone: Backbone | None, device: torch.device) -> Head:
        assert backbone, "The config refuses `freeze: all`."
        return TokenHead(backbone.model.get_output_embeddings().weight)

    def save_head(self, tensors: dict[str, Tensor], system_prompt: str | None, folder: Path) -> None:
        write_json(folder / PROMPT_FILE, self.generator_settings(system_prompt))

    def generator_settings(self, system_prompt: str | None) -> dict[str, str | None]:
        asked = {"system_prompt": system_prompt, "prompt": "{instruction}"}
        return asked | {"answer": "({x},{y})", "coordinates": self.processor.coordinates}


class TokenHead(Head):
    """Cross-entropy, with logits only where there is a label.

    It holds the output matrix itself: ZeRO-3 needs all ranks to call the same modules, and they have different chunks.
    """

    def __init__(self, weight: nn.Parameter) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, contexts: Sequence[Context], targets: Sequence[Sequence[int]]) -> Tensor:
        states = torch.cat([context.queries for context in contexts])
        labels, rows = to_device(np.concatenate(targets), states.device), max(1, CHUNK_LOGITS // len(self.weight))
        # With several chunks, each one's logits are computed again in the backward pass, and not kept.
        loss_of = partial(checkpoint, self._loss, use_reentrant=False) if len(labels) > rows else self._loss
        return torch.stack(
            [loss_of(*chunk) for chunk in zip(states.split(rows), labels.split(rows), strict=True)]
        ).sum()

    def _loss(self, states: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(linear(states, self.weight).float(), labels, reduction="sum")
