"""Experiments in which a server's model writes its click as coordinates."""

import re
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from groundflow.config.answers import AnswerSettings
from groundflow.config.base import MIN_PIXELS, Unkeyed


class EndpointExperiment(AnswerSettings):
    """Scores a model behind an OpenAI-compatible server. Its jobs need no GPU, and run where Snakemake runs."""

    endpoint: str
    """The server's base URL, such as `http://localhost:8000/v1`."""
    model: str = Field(min_length=1)
    """The model's name on that server."""
    max_pixels: int | None = Field(None, ge=MIN_PIXELS)
    """A larger screenshot is scaled down to this many pixels. By default each is sent at its own size."""
    size_multiple: PositiveInt = 28
    """With `max_pixels` or `min_pixels`, every screenshot is resized to sides that are multiples of this, so that the
    server need not resize it."""
    extra_body: dict[str, Any] = Field(default={})
    """More fields for each request. They can override `temperature: 0` and `max_tokens`, and `null` removes one."""
    api_key_env: Annotated[str, Unkeyed] = "OPENAI_API_KEY"
    """The environment variable that holds the key, if the server needs one."""
    concurrency: Annotated[int, Unkeyed] = Field(8, ge=1, le=256)
    """How many requests are sent at the same time."""
    requests_per_minute: Annotated[PositiveFloat | None, Unkeyed] = None
    """The most requests to send in a minute. By default the only limit is the server's `Retry-After`."""
    retries: Annotated[NonNegativeInt, Unkeyed] = 8
    """How often to retry a request that times out, cannot connect, or gets status 408, 409, 429 or 5xx.
    After that, the job fails."""
    timeout_seconds: Annotated[PositiveFloat, Unkeyed] = 300
    """How long to wait for the answer to one request."""

    @field_validator("endpoint")
    @classmethod
    def _is_a_base_url(cls, url: str) -> str:
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query:
            raise ValueError(
                "must hold no password and no `?`, as the URL is recorded. Put the key in the variable OPENAI_API_KEY"
            )
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be a URL such as http://localhost:8000/v1")
        return url.rstrip("/").removesuffix("/chat/completions")

    @field_validator("api_key_env")
    @classmethod
    def _is_no_key(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("must be the name of an environment variable, such as OPENAI_API_KEY, and not the key")
        return name

    @model_validator(mode="after")
    def _space_is_known(self) -> Self:
        if self.prompt is not None and self.coordinates is None:
            raise ValueError("with your own `prompt`, set `coordinates` to the unit that the model answers in")
        if self.coordinates == "resized-pixels" and self.max_pixels is None:
            raise ValueError("`resized-pixels` needs `max_pixels`. Set it no higher than the server's own limit")
        asked = f"{self.system_prompt} {self.prompt}"
        is_told_size = self.prompt is None or ("{width}" in asked and "{height}" in asked)
        if self.coordinates == "pixels" and (self.max_pixels or self.min_pixels) and not is_told_size:
            raise ValueError(
                "with `max_pixels` or `min_pixels` the model sees a resized screenshot, so it cannot count the "
                "original's `pixels`. Use `coordinates: resized-pixels` with `max_pixels`, or set both limits to null"
            )
        return self
