"""A grounder that clicks where a model's written answer says."""

import math
from collections.abc import Callable, Sequence

import torch
from PIL.Image import Image

from groundflow.backbones.spelling import literal
from groundflow.backbones.writer import Writer
from groundflow.config.generation import GeneratorExperiment
from groundflow.data.clicks import Click
from groundflow.data.images import to_rgb
from groundflow.data.limits import check_instruction
from groundflow.generation.coordinates import Space
from groundflow.generation.decode import Answer, decode
from groundflow.generation.grammar import Grammar
from groundflow.generation.guidance import conditions
from groundflow.generation.questions import question
from groundflow.generation.sampling import random_streams

# Each row of a batch holds its own copy of the screenshot's keys and values.
MAX_ROWS = 8


class Generator:
    def __init__(
        self,
        writer: Writer,
        space_for: Callable[[tuple[int, int]], Space],
        grammar_in: Callable[[Space], Grammar],
        settings: GeneratorExperiment,
    ) -> None:
        """`space_for` takes a screenshot's size."""
        self.writer, self.space_for, self.grammar_in, self.settings = writer, space_for, grammar_in, settings
        self.sampling = settings.sampling
        guidance = settings.guidance
        self.batched = guidance.batched
        self.terms = conditions(
            guidance.scale if guidance.image_scale is None else guidance.image_scale,
            guidance.scale if guidance.text_scale is None else guidance.text_scale,
        )

    def ground(self, image: Image, instructions: Sequence[str]) -> list[Click]:
        space, method = self.space_for(image.size), "sampled" if self.sampling else "generated"
        return [
            answer.reading.click(space, image.size, math.prod(answer.probabilities[answer.stating]), method)
            for answer in self.answer(image, instructions)
        ]

    @torch.inference_mode()
    def answer(self, image: Image, instructions: Sequence[str]) -> list[Answer]:
        for instruction in instructions:
            check_instruction(instruction)
        image = to_rgb(image)
        space = self.space_for(image.size)
        grammar = self.grammar_in(space)
        screenshot = self.writer.encode_image(image)
        streams = random_streams(self.sampling.seed, image, instructions) if self.sampling else []
        answers = []
        size = MAX_ROWS // len(self.terms)
        for start in range(0, len(instructions), size):
            batch = slice(start, start + size)
            passes = [
                [
                    (screenshot if term.image else None, question(self.settings, text * term.instruction, space))
                    for text in map(literal, instructions[batch])
                ]
                for term in self.terms
            ]
            if self.batched:
                passes = [[query for queries in passes for query in queries]]
            decodings = [self.writer.begin(queries, grammar.opening) for queries in passes]
            answers += decode(decodings, self.writer.head, grammar, self.terms, self.sampling, streams[batch])
            del decodings  # Frees their caches before the next batch builds its own.
        return answers
