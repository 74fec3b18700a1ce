"""Cached decoding on any backbone. A screenshot passes once through the vision tower and the language model."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL.Image import Image

from groundflow.backbones.base import Backbone
from groundflow.backbones.chat import Chat
from groundflow.backbones.grid import Vision
from groundflow.backbones.prefix import CachedDecoding, Prefix, extend_prefix, read_prefix
from groundflow.backbones.prompt import Prompt
from groundflow.backbones.writer import Query, Question


@dataclass
class Screenshot:
    tokens: Prompt
    vision: Vision
    read: Prefix | None = None
    """The latest prompt, up to the screenshot's end. The next one shares it, unless its instruction comes first."""


class ChatWriter:
    def __init__(self, backbone: Backbone, *, reasoning: bool = False) -> None:
        self.backbone = backbone
        self.processor = processor = backbone.processor
        self.chat = Chat(processor, reasoning=reasoning)
        self.head = backbone.model.get_output_embeddings().weight
        saved = backbone.model.generation_config.eos_token_id
        ends = saved if isinstance(saved, list) else [saved]
        self.stops: set[int] = {processor.end_of_turn, processor.tokenizer.eos_token_id, *ends} - {None}
        """The tokens that end an answer."""

    def encode_answer(self, text: str, *, opens: bool) -> list[int]:
        """Where nothing parts an answer's opening from "Assistant:", a space does."""
        space = " " if opens and not self.processor.answer_separator else ""
        return self.processor.encode(self.processor.spelling.pieces(space + text))

    def encode_image(self, image: Image) -> Screenshot:
        pixels, tokens = self.processor.show(image)
        return Screenshot(tokens, self.backbone.vision([pixels])[0])

    def begin(self, queries: Sequence[Query], opening: Sequence[int]) -> CachedDecoding:
        # Each row reads its question alone: padding after the screenshot would enter a linear attention's state.
        return CachedDecoding(self.backbone.text_model, [self._read(*query, opening) for query in queries])

    def _read(self, screenshot: Screenshot | None, question: Question, opening: Sequence[int]) -> Prefix:
        frame = self.chat.frame(question.system, question.after, question.before, screenshot=screenshot is not None)
        prompt, rest = self.processor.text(frame.before), self.processor.encode([*frame.after, *opening])
        if screenshot is None:
            return read_prefix(self.backbone, prompt.extend(rest), None)
        prompt = prompt.then(screenshot.tokens)
        if screenshot.read is None or screenshot.read.prompt.trunk != prompt.trunk:
            screenshot.read = read_prefix(self.backbone, prompt, screenshot.vision)
        return extend_prefix(self.backbone, screenshot.read, rest)
