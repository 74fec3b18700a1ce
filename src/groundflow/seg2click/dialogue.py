"""The one builder of Seg2Click prompts, for training and for prediction."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from groundflow.backbones.grid import Grid
from groundflow.backbones.processor import Processor
from groundflow.backbones.prompt import Pieces, Prompt
from groundflow.data.samples import Box, Sample, Turn
from groundflow.seg2click.manifest import DecoderManifest
from groundflow.seg2click.pointers import pointer_ids

if TYPE_CHECKING:
    from torch import Tensor

SYSTEM_PROMPT = "You operate a screen. Point at what the user asks for."
CLICK = Turn("assistant", ["pyautogui.click(", ")"])


@dataclass(frozen=True)
class Dialogue:
    prompt: Prompt
    grid: Grid
    queries: list[int]
    """Where each target's query is read, among the prompt's states."""
    instructions: list[range] = field(default_factory=list)
    """Where each target's instruction is. Only for a decoder that reads attention."""

    def read(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """The states at the image's tokens, in the grid's order, and those at the queries."""
        from groundflow.backbones.packing.forest import to_device  # Late, as the CPU stages build dialogues too.

        places = to_device(np.concatenate([self.prompt.image_slots, self.queries]), states.device)
        image, queries = states.index_select(0, places).split([self.grid.tokens, len(self.queries)])
        return image, queries


class DialogueBuilder:
    def __init__(
        self, processor: Processor, system_prompt: str, *, before_pointer: bool = False, attention: bool = False
    ) -> None:
        """`before_pointer` reads each query at the last ordinary token, for a model that never learnt the pointers."""
        self.processor = processor
        self.system_prompt = system_prompt
        self.before_pointer, self.attention = before_pointer, attention
        self.ids = pointer_ids(processor)

    @classmethod
    def of(cls, manifest: DecoderManifest, processor: Processor, system_prompt: str) -> DialogueBuilder:
        before_pointer = "query_before_pointer" in manifest.departures
        return cls(processor, system_prompt, before_pointer=before_pointer, attention=bool(manifest.attention_heads))

    def instructions(self, grid: Grid, instructions: Sequence[str]) -> Dialogue:
        return self._forked(self.system_prompt, grid, [self._branch(text, CLICK) for text in instructions])

    def sample(self, sample: Sample, *, independent: bool) -> Dialogue:
        """Its queries are in the order of `sample.boxes`."""
        grid = self.processor.grid(sample.width, sample.height)
        system = self.system_prompt if sample.system is None else sample.system
        if independent:
            return self._forked(system, grid, [self._branch(text, turn) for text, turn, _ in exchanges(sample.turns)])
        pieces: list[str | int] = []
        for number, turn in enumerate(sample.turns):
            if turn.role == "user":
                header = self.processor.user_header() if number else []
                pieces += [*header, *turn.parts, self.processor.end_of_turn, "\n"]
            else:
                closing = self.ids.diff_marker if turn.end_turn else self.processor.end_of_turn
                pieces += [*self._answer(turn), closing, "\n"]
        prompt = _opening(self.processor, system, grid).extend(self.processor.encode(pieces))
        # A pointer without a box stays in the text, and is not trained on.
        targeted = [turn.box is not None for turn in sample.turns for _ in turn.parts[1:]]
        return Dialogue(prompt, grid, [at for at, keep in zip(self._queries(prompt), targeted, strict=True) if keep])

    def _branch(self, instruction: str, answer: Turn) -> Pieces:
        return [instruction, self.processor.end_of_turn, "\n", *self._answer(answer)]

    def _answer(self, turn: Turn) -> Pieces:
        pieces = [*self.processor.assistant_header(), self.ids.recipient, f"{turn.recipient}\n", turn.parts[0]]
        for text in turn.parts[1:]:
            pieces += [self.ids.pointer_start, self.ids.pointer_pad, self.ids.pointer_end, text]
        return pieces

    def _forked(self, system: str, grid: Grid, branches: Sequence[Pieces]) -> Dialogue:
        opening, encoded = _opening(self.processor, system, grid), [self.processor.encode(each) for each in branches]
        prompt = opening.extend(encoded[0]) if len(encoded) == 1 else opening.fork(encoded)
        instructions, start = [], len(opening)
        for branch in encoded if self.attention else ():
            length = max(1, branch.index(self.processor.end_of_turn))
            instructions += [range(start, start + length)] * branch.count(self.ids.pointer_pad)
            start += len(branch)
        return Dialogue(prompt, grid, self._queries(prompt), instructions)

    def _queries(self, prompt: Prompt) -> list[int]:
        back = 2 if self.before_pointer else 0
        text = int(prompt.image_slots[-1])
        return [at - back for at, token in enumerate(prompt.ids[text:], text) if token == self.ids.pointer_pad]


def exchanges(turns: Sequence[Turn]) -> Iterator[tuple[str, Turn, Box]]:
    """Each answer that has a target, between its instruction and its box."""
    instruction = ""
    for turn in turns:
        if turn.role == "user":
            # As in evaluation, without the space that `<image>` leaves behind.
            instruction = "".join(turn.parts).lstrip()
        elif turn.box and len(turn.parts) > 1:
            yield instruction, turn, turn.box


@lru_cache(maxsize=256)
def _opening(processor: Processor, system: str, grid: Grid) -> Prompt:
    return processor.opening(system, grid)
