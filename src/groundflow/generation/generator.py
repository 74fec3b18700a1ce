"""A grounder that clicks where a model's written answer says."""

import math
import re
from collections.abc import Callable, Sequence

import torch
from PIL.Image import Image

from groundflow.backbones.writer import Writer
from groundflow.config.generation import GeneratorExperiment
from groundflow.data.clicks import Click
from groundflow.data.images import to_rgb
from groundflow.generation.coordinates import Space
from groundflow.generation.decode import Answer, decode
from groundflow.generation.grammar import Grammar
from groundflow.generation.guidance import conditions
from groundflow.generation.sampling import random_streams

# Each row of a batch holds its own copy of the screenshot's keys and values.
MAX_ROWS = 8


class Generator:
    def __init__(
        self, writer: Writer, grammar_for: Callable[[int, int], Grammar], prompt: str, settings: GeneratorExperiment
    ) -> None:
        """`grammar_for` takes a screenshot's width and height."""
        self.writer = writer
        self.grammar_for = grammar_for
        self.prompt = prompt
        self.sampling = settings.sampling
        guidance = settings.guidance
        self.batched = guidance.batched
        self.terms = conditions(
            guidance.scale if guidance.image_scale is None else guidance.image_scale,
            guidance.scale if guidance.text_scale is None else guidance.text_scale,
        )

    def ground(self, image: Image, instructions: Sequence[str]) -> list[Click]:
        grammar = self.grammar_for(*image.size)
        return [
            Click(
                *grammar.space.to_pixels(answer.point, image.size),
                confidence=math.prod(answer.probabilities[grammar.coordinate_tokens]),
                method="sampled" if self.sampling else "generated",
            )
            for answer in self.answer(image, instructions)
        ]

    @torch.inference_mode()
    def answer(self, image: Image, instructions: Sequence[str]) -> list[Answer]:
        image = to_rgb(image)
        grammar = self.grammar_for(*image.size)
        screenshot = self.writer.encode_image(image)
        streams = random_streams(self.sampling.seed, image, instructions) if self.sampling else []
        answers = []
        size = MAX_ROWS // len(self.terms)
        for start in range(0, len(instructions), size):
            batch = slice(start, start + size)
            passes = [
                [
                    (screenshot if term.image else None, self.question(text if term.instruction else "", grammar.space))
                    for text in instructions[batch]
                ]
                for term in self.terms
            ]
            if self.batched:
                passes = [[query for queries in passes for query in queries]]
            decodings = [self.writer.begin(queries, grammar.opening) for queries in passes]
            answers += decode(decodings, self.writer.head, grammar, self.terms, self.sampling, streams[batch])
            del decodings  # Frees their caches before the next batch builds its own.
        return answers

    def question(self, instruction: str, space: Space) -> str:
        # One pass, so that braces in an instruction, or JSON in the prompt, stay as they are.
        values = {"instruction": instruction, "width": str(space.width), "height": str(space.height)}
        return re.sub(r"\{(instruction|width|height)\}", lambda match: values[match[1]], self.prompt)
