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
from groundflow.backbones.chat import Chat
from groundflow.backbones.folders import PROMPT_FILE, recorded_prompt
from groundflow.backbones.packing.forest import to_device
from groundflow.backbones.processor import Processor
from groundflow.backbones.spelling import literal
from groundflow.config.training import TrainedExperiment
from groundflow.data.jsonl import write_json
from groundflow.data.samples import Box, Sample
from groundflow.errors import UserError
from groundflow.generation.coordinates import Space, space_of
from groundflow.generation.questions import filled
from groundflow.seg2click.decoder import Context
from groundflow.seg2click.dialogue import SYSTEM_PROMPT, Dialogue, exchanges
from groundflow.training.objectives.base import Head, Objective

# Logits that exist at once: half a gigabyte in FP32.
CHUNK_LOGITS = 1 << 27


class CoordinatesObjective(Objective):
    """It is asked as a mask model is, with the same system prompt and the bare instruction."""

    mean_over_queries = True

    def __init__(self, experiment: TrainedExperiment, processor: Processor) -> None:
        super().__init__(experiment, processor)
        inherited = recorded_prompt(processor.folder).get("system_prompt", SYSTEM_PROMPT)
        self.system_prompt = inherited if experiment.system_prompt is None else experiment.system_prompt
        self.chat = Chat(processor)

    def dialogue(self, sample: Sample) -> Dialogue:
        """Its queries are the places that predict an answer's tokens."""
        processor, size = self.processor, (sample.width, sample.height)
        grid = processor.grid(*size)
        space = space_of(processor.coordinates, size, processor.resized_size(grid))
        system, independent = self._system(sample, space), self.experiment.independent_queries
        runs: list[list[int]] = []
        is_answer: list[bool] = []
        for instruction, _, box in exchanges(sample.turns):
            frame = self.chat.frame(system, literal(instruction))
            header = ["\n", *processor.user_header()] if runs and not independent else []
            question, answer = processor.encode([*header, *frame.after]), self._answer(box, space)
            runs.append(question + answer)
            is_answer += [False] * len(question) + [True] * len(answer)
        opening = processor.text(frame.before).then(processor.image_tokens(grid))
        prompt = opening.fork(runs) if independent and len(runs) > 1 else opening.extend(np.concatenate(runs).tolist())
        return Dialogue(prompt, grid, (len(opening) + np.flatnonzero(is_answer) - 1).tolist())

    def _system(self, sample: Sample, space: Space) -> str | None:
        """As a generator reads it. So is a record's own, which the model may record as its `system_prompt`."""
        system = self.system_prompt if sample.system is None else sample.system
        if system and ("{instruction}" in system or "{image}" in system):
            where = "`system_prompt`" if sample.system is None else f"the system turn of record {sample.record}"
            raise UserError(
                f"Remove {{instruction}} and {{image}} from {where}. Under `objective: coordinates`, "
                "the screenshot and the instruction go in the user's turn."
            )
        return system and filled(system, "", space)

    def _answer(self, box: Box, space: Space) -> list[int]:
        x, y = round((box[0] + box[2]) / 2 * space.width), round((box[1] + box[3]) / 2 * space.height)
        gap = "" if self.processor.answer_separator else " "
        return self.processor.encode([f"{gap}({x},{y})", self.processor.end_of_turn])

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
