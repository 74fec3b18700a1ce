"""Clicks on screenshots that come one after another, of which the latest stay encoded."""

from collections import OrderedDict
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from PIL import Image

from groundflow.data.clicks import Click
from groundflow.data.screenshots import as_image
from groundflow.grounders.zoom import Zoom
from groundflow.seg2click.predictor import EncodedScreenshot, Predictor


class CachedGrounder(NamedTuple):
    """A grounder that has encoded one screenshot. It answers each instruction alone, so none affects another."""

    predictor: Predictor
    image: Image.Image
    encoded: EncodedScreenshot

    def ground(self, image: Image.Image, instructions: Sequence[str]) -> list[Click]:
        encoded = self.encoded if image is self.image else self.predictor.encode(image)
        return [self.predictor.answer(encoded, instruction) for instruction in instructions]


class RecentScreenshots:
    """For one thread."""

    def __init__(self, predictor: Predictor, keep: int, zoom: bool = False, zoom_size: int | None = None) -> None:
        self.predictor, self.keep, self.zoom, self.zoom_size = predictor, keep, zoom, zoom_size
        self._kept: OrderedDict[bytes, CachedGrounder] = OrderedDict()

    def clicks(self, file: bytes, instructions: Sequence[str]) -> tuple[list[Click], tuple[int, int]]:
        """The clicks on the screenshot in an image file, and its size."""
        digest = sha256(file).digest()
        if not (kept := self._kept.pop(digest, None)):
            image = as_image(file)
            kept = CachedGrounder(self.predictor, image, self.predictor.encode(image))
        self._kept[digest] = kept
        if len(self._kept) > self.keep:
            self._kept.popitem(last=False)
        grounder = Zoom(kept, self.zoom_size) if self.zoom else kept
        return grounder.ground(kept.image, instructions), kept.image.size
