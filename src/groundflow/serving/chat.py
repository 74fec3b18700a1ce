"""OpenAI's chat completions: a screenshot and an instruction in, the click as text out."""

import json
import time
from typing import Any
from uuid import uuid4

import msgspec

from groundflow.data.clicks import Click
from groundflow.errors import UserError
from groundflow.generation.coordinates import Space
from groundflow.generation.forms import POINT_ANSWER
from groundflow.generation.questions import read_default_question


class ImageUrl(msgspec.Struct):
    url: str


class Part(msgspec.Struct):
    text: str | None = None
    image_url: ImageUrl | str | None = None


class Message(msgspec.Struct):
    role: str
    content: str | list[Part] | None = None

    @property
    def parts(self) -> list[Part]:
        return [Part(self.content)] if isinstance(self.content, str) else self.content or []


class ChatRequest(msgspec.Struct):
    messages: list[Message]
    stream: bool | None = None

    def image(self) -> str:
        """The latest one."""
        urls = [part.image_url for message in self.messages for part in message.parts if part.image_url]
        if not urls:
            raise UserError("The messages hold no screenshot. Add an `image_url` part with a data: URL.")
        return urls[-1] if isinstance(urls[-1], str) else urls[-1].url

    def question(self) -> tuple[str, Space | None]:
        """The user's latest text. An `endpoint` experiment's default question also says what the numbers count."""
        said = [[part.text for part in each.parts if part.text] for each in self.messages if each.role == "user"]
        text = "\n".join(next(filter(None, reversed(said)), []))
        return read_default_question(text) or (text, None)


def answer_text(click: Click, size: tuple[int, int], space: Space | None) -> str:
    text = POINT_ANSWER
    for name, value, side, extent in zip("xy", (click.x, click.y), size, space or size, strict=True):
        assert value is not None, "A mask always gives a click."
        text = text.replace(f"{{{name}}}", repr(value if extent == side else value * extent / side))
    return text


def completion(model: str, text: str) -> dict[str, Any]:
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return {
        "id": f"chatcmpl-{uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [choice],
        # No token is written, but some clients need the field.
        "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    }


def as_events(whole: dict[str, Any]) -> str:
    """The completion as a stream of one chunk."""
    choice = {"index": 0, "delta": whole["choices"][0]["message"], "finish_reason": "stop"}
    chunk = whole | {"object": "chat.completion.chunk", "choices": [choice]}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"
