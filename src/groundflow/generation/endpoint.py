"""A grounder that clicks where a server's model says. It imports no torch."""

import math
from base64 import b64encode
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from typing import Any

from PIL import Image

from groundflow.backbones.sizes import fitted_size
from groundflow.backbones.writer import Question
from groundflow.config.base import MIN_PIXELS
from groundflow.config.endpoint import EndpointExperiment
from groundflow.data.clicks import Click
from groundflow.data.limits import check_instruction
from groundflow.generation.client import Client
from groundflow.generation.coordinates import space_of
from groundflow.generation.forms import Form
from groundflow.generation.questions import question


class Endpoint:
    def __init__(self, experiment: EndpointExperiment) -> None:
        experiment.check_supplied()
        self.settings, self.form, self.client = experiment, Form(experiment), Client(experiment)
        self.threads = experiment.concurrency
        # One pool for all screenshots, so that the limit holds however their instructions are spread.
        self._requests = ThreadPoolExecutor(experiment.concurrency)

    def ground(self, image: Image.Image, instructions: Sequence[str]) -> list[Click]:
        for instruction in instructions:
            check_instruction(instruction)
        shown = self._resized(image)
        space = space_of(self.settings.coordinates or "thousandths", image.size, shown.size)
        url = _data_url(shown)
        chats = [_messages(question(self.settings, instruction, space), url) for instruction in instructions]
        texts = self._requests.map(self.client.complete, chats)
        return [self.form.read(text)[0].click(space, image.size, None, "endpoint") for text in texts]

    def _resized(self, image: Image.Image) -> Image.Image:
        settings = self.settings
        if not (settings.max_pixels or settings.min_pixels):
            return image
        most, fewest = settings.max_pixels or math.inf, settings.min_pixels or MIN_PIXELS
        return image.resize(fitted_size(image.size, settings.size_multiple, most, fewest), Image.Resampling.BICUBIC)


def _data_url(image: Image.Image) -> str:
    """Only the pixels: a server might turn the image again by its EXIF, or apply its transparency."""
    Image.frombytes(image.mode, image.size, image.tobytes()).save(buffer := BytesIO(), "PNG", compress_level=3)
    return f"data:image/png;base64,{b64encode(buffer.getvalue()).decode()}"


def _messages(asked: Question, url: str) -> list[Any]:
    before, after = ([{"type": "text", "text": text}] if text else [] for text in (asked.before, asked.after))
    user = {"role": "user", "content": [*before, {"type": "image_url", "image_url": {"url": url}}, *after]}
    return [user] if asked.system is None else [{"role": "system", "content": asked.system}, user]
