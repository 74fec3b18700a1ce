"""A question framed by the model's own chat template."""

from typing import NamedTuple

from jinja2 import TemplateError

from groundflow.backbones.processor import Processor
from groundflow.backbones.prompt import Pieces
from groundflow.errors import UserError


class Frame(NamedTuple):
    """A prompt, up to where the answer starts, in two parts: before the screenshot and after it."""

    before: Pieces
    after: Pieces


class Chat:
    """Added tokens, such as <tool_call>, are tokens, except in text that `spelling.literal` has marked."""

    def __init__(self, processor: Processor, *, reasoning: bool = False) -> None:
        self.processor, self.reasoning = processor, reasoning
        saved = [processor.saved_chat_template, processor.tokenizer.chat_template]
        templates = [each.get("default") if isinstance(each, dict) else each for each in saved]
        # A tokenizer may still have the template of the language model that it came from, which knows no images.
        self.template = next((each for each in templates if each and "image" in each), processor.chat_template)

    def frame(self, system: str | None, after: str, before: str = "", *, screenshot: bool = True) -> Frame:
        """`before` and `after` are the user's text on either side of the screenshot."""
        content = [*[_text(before)] * bool(before), *[{"type": "image"}] * screenshot, _text(after)]
        messages = [] if system is None else [{"role": "system", "content": [_text(system)]}]
        processor = self.processor
        try:
            text = processor.tokenizer.apply_chat_template(
                [*messages, {"role": "user", "content": content}],
                chat_template=self.template,
                add_generation_prompt=True,
                enable_thinking=self.reasoning,
                tokenize=False,
            )
        except (TemplateError, TypeError) as error:
            raise UserError(f"{processor.folder}: its chat template fails: {error}") from error
        if {text.count(processor.image_token), text.count(processor.image_placeholder)} != {int(screenshot)}:
            raise UserError(
                f"{processor.folder}: its chat template must write {processor.image_placeholder} once, and no prompt "
                "may. To say where the screenshot goes, write {image} in `prompt`."
            )
        head, _, tail = text.partition(processor.image_placeholder)
        return Frame(processor.spelling.pieces(head), processor.spelling.pieces(tail))


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
