"""Augmentation: a view is a square crop of a record's screenshot, rescaled, with the targets that lie whole in it."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from PIL import Image

from groundflow.cache.digests import sha256_value
from groundflow.config.training import Augmentation
from groundflow.data.images import open_image
from groundflow.data.samples import Box, Sample, Turn

Window = tuple[int, int, int, int]


@dataclass(frozen=True)
class View:
    sample: Sample
    """As the model sees it. A crop has its own size, boxes and `sha256`, which names its prefeatures."""
    file_sha256: str
    window: Window | None = None
    """Left, top, right and bottom, in pixels of the screenshot. None for the screenshot as it is."""

    def image(self, folder: Path) -> Image.Image:
        image = open_image(folder / self.sample.image, self.file_sha256)
        if self.window is None:
            return image
        return image.crop(self.window).resize((self.sample.width, self.sample.height), Image.Resampling.BICUBIC)


def view_of(sample: Sample, number: int, settings: Augmentation | None) -> View:
    """View 0 is the screenshot as it is. The others rest on the record and the number alone, so all runs share them."""
    if not (number and settings):
        return View(sample, sample.sha256)
    rng = np.random.default_rng(int(sha256_value([sample.sha256, sample.boxes, number]), 16))
    crop, scale = (math.exp(rng.uniform(*np.log(bounds))) for bounds in (settings.crop, settings.scale))
    # The floor keeps a crop around a wide target within the aspect ratio that models take.
    side = round(max(crop * min(sample.width, sample.height), max(sample.width, sample.height) / 50))
    # Around one of the targets, or most crops of a large screen would have none.
    x0, y0, x1, y1 = sample.boxes[rng.integers(len(sample.boxes))]
    left, right = _span(x0, x1, side, sample.width, rng)
    top, bottom = _span(y0, y1, side, sample.height, rng)
    window = left, top, right, bottom
    width, height = (max(1, round(scale * length)) for length in (right - left, bottom - top))
    name = sha256_value([sample.sha256, window, width, height])
    seen = replace(sample, sha256=name, width=width, height=height, turns=_turns_within(sample, window))
    return View(seen, sample.sha256, window)


def _span(low: float, high: float, side: int, whole: int, rng: np.random.Generator) -> tuple[int, int]:
    """`side` pixels at a random place that holds `low` to `high`, which are in 0-1. More where these need more."""
    first, last = max(0, math.floor(low * whole)), min(whole, math.ceil(high * whole))
    side = min(whole, max(1, side, last - first))
    start = int(rng.integers(max(0, last - side), min(first, whole - side), endpoint=True))
    return start, start + side


def _turns_within(sample: Sample, window: Window) -> list[Turn]:
    """The answers whose boxes lie in the window, each after its instruction."""
    turns: list[Turn] = []
    instruction: list[Turn] = []
    for turn in sample.turns:
        if turn.role == "user":
            instruction = [turn]
        elif turn.box and (box := _moved(turn.box, (sample.width, sample.height), window)):
            turns += [*instruction, replace(turn, box=box)]
            instruction = []
    return turns


def _moved(box: Box, size: tuple[int, int], window: Window) -> Box | None:
    left, top, right, bottom = window
    x0, x1 = ((x * size[0] - left) / (right - left) for x in box[::2])
    y0, y1 = ((y * size[1] - top) / (bottom - top) for y in box[1::2])
    return (x0, y0, x1, y1) if min(x0, y0) >= 0 and max(x1, y1) <= 1 else None
