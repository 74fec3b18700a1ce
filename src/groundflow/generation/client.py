"""Chat completions from an OpenAI-compatible server, with retries, at a bounded rate, and with the key kept secret."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import msgspec

from groundflow.config.endpoint import EndpointExperiment
from groundflow.errors import UserError, needs_extra
from groundflow.generation.forms import CUT_OFF

with needs_extra("endpoints"):
    import openai

LONGEST_PAUSE = 120  # seconds: the client gives up on a longer Retry-After
GARBLED_RETRIES = 2


class Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None
    tool_calls: list[dict[str, Any]] | None = None


class Choice(msgspec.Struct):
    message: Message
    finish_reason: str | None = None


class Completion(msgspec.Struct):
    choices: list[Choice]


class RateLimiter:
    """Spaces out the requests of all threads, retries included. A server's Retry-After holds them all back."""

    def __init__(self, per_minute: float | None) -> None:
        self._interval = 60 / per_minute if per_minute else 0
        self._next = 0.0
        self._turn = Lock()

    def wait(self, request: object) -> None:
        with self._turn:
            while (left := self._next - time.monotonic()) > 0:
                time.sleep(left)
            self._next = max(self._next, time.monotonic() + self._interval)

    def note_retry_after(self, response: Any) -> None:
        seconds = response.headers.get("retry-after", "")
        if response.status_code == 429 and seconds.isdecimal() and int(seconds) <= LONGEST_PAUSE:
            self._next = max(self._next, time.monotonic() + int(seconds))


class Client:
    def __init__(self, settings: EndpointExperiment) -> None:
        self.settings = settings
        self._key = os.environ.get(settings.api_key_env, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"The key in {settings.api_key_env} holds a line break or an odd character. Set it again.")
        self._failed = ""
        limiter = RateLimiter(settings.requests_per_minute)
        self._openai = openai.OpenAI(
            base_url=settings.endpoint,
            api_key=self._key or "none",
            max_retries=settings.retries,
            timeout=openai.Timeout(settings.timeout_seconds, connect=min(10, settings.timeout_seconds)),
            http_client=openai.DefaultHttpxClient(
                event_hooks={"request": [limiter.wait], "response": [limiter.note_retry_after]}
            ),
        )

    def models(self) -> list[str]:
        """Those that the server lists, in one try. Not every server lists any."""
        with self._explained():
            try:
                return [model.id for model in self._openai.with_options(max_retries=0).models.list().data or []]
            except openai.AuthenticationError:
                raise
            except (openai.APIStatusError, AttributeError, ValueError):
                return []

    def complete(self, messages: list[Any]) -> str:
        """The model's text. Anything else that the server may send is an error, and never an answer."""
        if self._failed:  # Or each waiting request would sit through all its retries before the job could end.
            raise UserError(self._failed)
        settings = self.settings
        fields = {"temperature": 0, "max_tokens": settings.answer_tokens} | settings.extra_body
        body = {name: value for name, value in fields.items() if value is not None}
        for _ in range(1 + min(settings.retries, GARBLED_RETRIES)):
            with self._explained():
                create = self._openai.chat.completions.with_raw_response.create
                reply = create(model=settings.model, messages=messages, extra_body=body).text
            if (text := _text_of(reply)) is not None:
                return self._without_key(text)
        raise self._failure(f"sent no chat completion, but {self._without_key(reply)[:300]!r}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """No exception is chained, as a server's words may repeat the key."""
        variable = self.settings.api_key_env
        try:
            yield
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            advice = f"Check the key in {variable}" if self._key else f"Set the variable {variable} to its key"
            raise self._failure(f"refused access (status {error.status_code}). {advice}") from None
        except openai.APIStatusError as error:
            said = self._without_key(error.response.text)[:300]
            hints = {
                404: ". Check `model`, and the end of the URL, which is usually /v1",
                429: ". Set `requests_per_minute`",
            }
            raise self._failure(f"gave status {error.status_code}: {said}{hints.get(error.status_code, '')}") from None
        except openai.APITimeoutError:
            raise self._failure("did not answer in time. Lower `concurrency`, or raise `timeout_seconds`") from None
        except openai.APIConnectionError as error:
            cause = self._without_key(str(error.__cause__))
            raise self._failure(f"cannot be reached ({cause}). Check that the server is running") from None

    def _failure(self, what: str) -> UserError:
        self._failed = f"{self.settings.endpoint} {what}."
        return UserError(self._failed)

    def _without_key(self, text: str) -> str:
        # A stand-in such as "x" is no secret, and hiding it would garble the answers.
        return text.replace(self._key, "[key]") if len(self._key) >= 6 else text


def _text_of(reply: str) -> str | None:
    try:
        choice = msgspec.json.decode(reply, type=Completion).choices[0]
    except (msgspec.DecodeError, IndexError):
        return None
    message, cut_off = choice.message, choice.finish_reason == "length"
    # A server may have parsed a <tool_call> out of the text.
    calls = [str((call.get("function") or {}).get("arguments", "")) for call in message.tool_calls or []]
    parts = [part for part in (message.content, message.refusal, *calls) if part is not None]
    if choice.finish_reason in ("error", "abort") or not (parts or choice.finish_reason):
        return None
    return "\n".join(parts) + CUT_OFF * cut_off
