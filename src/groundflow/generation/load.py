"""From a model's folder and an experiment's settings to a generator."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from groundflow.backbones.base import Backbone
from groundflow.backbones.florence2 import Florence2
from groundflow.backbones.folders import recorded_prompt
from groundflow.backbones.loading import load_chat_backbone
from groundflow.backbones.processor import Processor
from groundflow.backbones.registry import is_florence
from groundflow.config.answers import AnswerSettings
from groundflow.config.generation import GeneratorExperiment
from groundflow.errors import UserError
from groundflow.generation.chat_writer import ChatWriter
from groundflow.generation.coordinates import THOUSANDTHS, Space, space_of
from groundflow.generation.forms import Form
from groundflow.generation.generator import Generator
from groundflow.generation.grammar import BoxGrammar, Choice, FormGrammar, FreeText, Grammar

NOT_FOR_FLORENCE = [*(name for name in AnswerSettings.model_fields if name != "prompt"), "max_pixels", "constrained"]
FRACTION_DIGITS = 4


def load_generator(folder: str | Path, experiment: GeneratorExperiment) -> Generator:
    folder, precision = Path(folder), experiment.precision
    check_settings(folder, experiment)
    if is_florence(folder):
        return box_generator(Florence2.load(folder, precision=precision, compile=experiment.compile), experiment)
    unset = {name: value for name, value in recorded_prompt(folder).items() if getattr(experiment, name, 0) is None}
    experiment = experiment.model_copy(update=unset)
    pixels = {"min_pixels": experiment.min_pixels, "max_pixels": experiment.max_pixels}
    return point_generator(load_chat_backbone(folder, precision=precision, **pixels), experiment)


def check_settings(folder: Path, experiment: GeneratorExperiment) -> None:
    experiment.check_supplied()
    if is_florence(folder) and (unused := [name for name in NOT_FOR_FLORENCE if getattr(experiment, name)]):
        raise UserError(f"{experiment.generator} has a fixed input size and answer. Remove {', '.join(unused)}.")


def point_generator(backbone: Backbone, experiment: GeneratorExperiment) -> Generator:
    processor, form = backbone.processor, Form(experiment)
    writer = ChatWriter(backbone, reasoning=experiment.reasoning)
    coordinates = experiment.coordinates or processor.coordinates

    def text_of(tokens: Sequence[int]) -> str:
        return processor.tokenizer.decode([token for token in tokens if token not in writer.stops])

    @lru_cache(maxsize=16)
    def grammar_in(space: Space) -> Grammar:
        if experiment.reasoning or experiment.constrained is False:
            return FreeText(writer.stops, experiment.answer_tokens, form, text_of)
        parts: list[Choice] = []
        for text, name in zip(form.texts, form.names, strict=False):
            numbers = _fractions() if coordinates == "fractions" else range(space["xy".index(name[0])] + 1)
            parts.append(Choice(writer.encode_answer(f"{text}{number}", opens=not parts) for number in numbers))
        parts.append(Choice([token] for token in _stops(processor, form.texts[-1])))
        refusal = writer.encode_answer(form.refusal, opens=True) if form.refusal else []
        return FormGrammar(parts, refusal, form, text_of)

    def space_for(size: tuple[int, int]) -> Space:
        return space_of(coordinates, size, processor.shown_size(*size))

    return Generator(writer, space_for, grammar_in, experiment)


def box_generator(model: Florence2, experiment: GeneratorExperiment) -> Generator:
    begin, end = model.tokenizer.bos_token_id, model.tokenizer.eos_token_id
    grammar = BoxGrammar(begin, model.words, model.locations, end, experiment.max_phrase_tokens)
    settings = experiment.model_copy(update={"prompt": model.worded(experiment.prompt)})
    return Generator(model, lambda size: THOUSANDTHS, lambda space: grammar, settings)


def _fractions() -> list[str]:
    below_one = [f"0.{number:0{digits}}" for digits in range(1, FRACTION_DIGITS + 1) for number in range(10**digits)]
    return ["0", *below_one, "1", "1.0"]


def _stops(processor: Processor, closing: str) -> set[int]:
    """A tokenizer has many merges of a closing bracket. With only one allowed, a further digit could win unfairly."""
    if not closing:
        return {processor.end_of_turn}
    piece = processor.spelling.pieces(closing)[0]
    if isinstance(piece, int):
        return {piece, processor.end_of_turn}
    first = processor.tokenizer.convert_ids_to_tokens(processor.encode([piece[0]])[0])
    merges = {token_id for token, token_id in processor.tokenizer.get_vocab().items() if token.startswith(first)}
    return merges - set(processor.tokenizer.added_tokens_decoder) | {processor.end_of_turn}
