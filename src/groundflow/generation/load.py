"""From a model's folder and an experiment's settings to a generator."""

from functools import lru_cache
from pathlib import Path

from groundflow.backbones.base import Backbone
from groundflow.backbones.florence2 import Florence2
from groundflow.backbones.loading import load_backbone
from groundflow.backbones.processor import Processor
from groundflow.config.generation import GeneratorExperiment
from groundflow.errors import UserError
from groundflow.generation.chat_writer import ChatWriter
from groundflow.generation.coordinates import THOUSANDTHS, Space
from groundflow.generation.generator import Generator
from groundflow.generation.grammar import BoxGrammar, PointGrammar, split_form

POINT_ANSWER = '{"point_2d": [{x}, {y}]}'
POINT_SETTINGS = ("system_prompt", "answer", "coordinates", "max_pixels")


def load_generator(folder: str | Path, experiment: GeneratorExperiment) -> Generator:
    folder = Path(folder)
    if not Florence2.is_saved_in(folder):
        backbone = load_backbone(folder, max_pixels=experiment.max_pixels, precision=experiment.precision)
        return point_generator(backbone, experiment)
    if unused := [name for name in POINT_SETTINGS if getattr(experiment, name) is not None]:
        raise UserError(f"{experiment.generator} has a fixed input size and answer. Remove {', '.join(unused)}.")
    return box_generator(Florence2.load(folder, precision=experiment.precision, compile=experiment.compile), experiment)


def point_generator(backbone: Backbone, experiment: GeneratorExperiment) -> Generator:
    processor = backbone.processor
    writer = ChatWriter(backbone, experiment.system_prompt)
    form = experiment.answer or POINT_ANSWER
    before, between, after = split_form(form)
    stops = _stops(processor, after)

    @lru_cache(maxsize=16)
    def grammar_in(space: Space) -> PointGrammar:
        xs = [writer.encode_answer(f"{before}{x}") for x in range(space.width + 1)]
        ys = [processor.encode([f"{between}{y}"]) for y in range(space.height + 1)]
        return PointGrammar(xs, ys, stops)

    def grammar_for(width: int, height: int) -> PointGrammar:
        spaces = {
            "thousandths": THOUSANDTHS,
            "resized-pixels": Space(*processor.resized_size(processor.grid(width, height))),
            "pixels": Space(width, height),
        }
        return grammar_in(spaces[experiment.coordinates or processor.coordinates])

    prompt = experiment.prompt or (
        "Locate the element that this instruction refers to: {instruction}\n"
        f"Give its centre as {before}x{between}y{after}, "
        "with x from 0 to {width} and y from 0 to {height}."
    )
    return Generator(writer, grammar_for, prompt, experiment)


def box_generator(model: Florence2, experiment: GeneratorExperiment) -> Generator:
    begin, end = model.tokenizer.bos_token_id, model.tokenizer.eos_token_id
    grammar = BoxGrammar(begin, model.words, model.locations, end, experiment.max_phrase_tokens)
    return Generator(model, lambda width, height: grammar, experiment.prompt or model.prompt, experiment)


def _stops(processor: Processor, closing: str) -> set[int]:
    """A tokenizer has many merges of a closing bracket. With only one allowed, a further digit could win unfairly."""
    if not closing:
        return {processor.end_of_turn}
    first = processor.tokenizer.convert_ids_to_tokens(processor.encode([closing[0]])[0])
    merges = {token_id for token, token_id in processor.tokenizer.get_vocab().items() if token.startswith(first)}
    return merges - set(processor.tokenizer.added_tokens_decoder) | {processor.end_of_turn}
