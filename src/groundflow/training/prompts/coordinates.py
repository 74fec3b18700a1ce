"""The questions and answers of a model that learns to write its click."""

import numpy as np

from groundflow.backbones.chat import Chat
from groundflow.backbones.folders import recorded_prompt
from groundflow.backbones.processor import Processor
from groundflow.backbones.spelling import literal
from groundflow.config.training import TrainedExperiment
from groundflow.data.samples import Box, Sample
from groundflow.errors import UserError
from groundflow.generation.coordinates import Space, space_of
from groundflow.generation.questions import filled
from groundflow.seg2click.dialogue import SYSTEM_PROMPT, Dialogue, exchanges
from groundflow.training.prompts.base import Prompts


class CoordinatesPrompts(Prompts):
    """It is asked as a mask model is, with the same system prompt and the bare instruction."""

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
