"""A line of `predictions.jsonl`."""

from base64 import b64decode, b64encode
from io import BytesIO

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from groundflow.data.clicks import Click

MASK_SIDE = 256


class Prediction(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    x: float | None
    """In pixels of the original screenshot. None is no click."""
    y: float | None
    confidence: float | None = None
    method: str | None = None
    mask: str | None = None
    """A base64 greyscale PNG over the whole screenshot, at most 256 pixels a side."""
    unparsed: str | None = None
    """The text of an answer that named neither a point nor a refusal. It is a miss, even where no click is right."""

    @classmethod
    def from_click(cls, id: str, click: Click) -> "Prediction":
        x, y = (None, None) if click.x is None or click.y is None else (float(click.x), float(click.y))
        mask = None if click.mask is None else _encode_mask(click.mask)
        confidence = None if click.confidence is None else float(click.confidence)
        return cls(id, x, y, confidence, click.method, mask, click.unparsed)

    def click(self) -> Click:
        """Its mask is as coarse as it was stored."""
        image = self.mask_image()
        mask = None if image is None else _probabilities(image)
        return Click(self.x, self.y, self.confidence, self.method or "", mask, self.unparsed)

    def mask_image(self) -> Image.Image | None:
        return None if self.mask is None else Image.open(BytesIO(b64decode(self.mask)), formats=["PNG"])


def as_stored(mask: NDArray[np.float32]) -> NDArray[np.float32]:
    """As coarse as a line holds it."""
    return _probabilities(_small_image(mask))


def _small_image(probabilities: NDArray[np.float32]) -> Image.Image:
    image = Image.fromarray((probabilities * 255 + 0.5).astype(np.uint8))
    image.thumbnail((MASK_SIDE, MASK_SIDE), Image.Resampling.BOX)
    return image


def _probabilities(image: Image.Image) -> NDArray[np.float32]:
    return np.asarray(image, dtype=np.float32) / np.float32(255)


def _encode_mask(probabilities: NDArray[np.float32]) -> str:
    _small_image(probabilities).save(buffer := BytesIO(), "PNG")
    return b64encode(buffer.getvalue()).decode()
