"""A second look, at full resolution, around the first answer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from groundflow.config.base import MIN_ZOOM_SIZE
from groundflow.data.clicks import EMPTY_LOOKS, EMPTY_MASK_METHODS, RERANKED, Click
from groundflow.data.predictions import as_stored
from groundflow.grounders.base import Grounder
from groundflow.seg2click.click import Mask, top_regions

Window = tuple[int, int, int, int]
MASK_CROP = 0.4  # of the screenshot's shorter side, which is within what `augment` trains on
# A written click has no mask to hold the second look against, so its crop keeps more of the surroundings.
WRITTEN_CROP = 1024  # pixels
# What a place counts for where the second look sees nothing. At 0.5, it overrules only a first look under 50% sure.
UNSEEN = 0.5


@dataclass(frozen=True)
class Zoom:
    grounder: Grounder
    size: int | None = None
    """The side of the crop, in pixels of the screenshot. By default it suits the model and the screenshot."""

    def ground(self, image: Image.Image, instructions: Sequence[str]) -> list[Click]:
        return self.look_again(image, instructions, self.grounder.ground(image, instructions))

    def look_again(self, image: Image.Image, instructions: Sequence[str], first_looks: Sequence[Click]) -> list[Click]:
        clicks = list(first_looks)
        windows: dict[Window, list[int]] = defaultdict(list)
        for index, click in enumerate(clicks):
            if click.x is not None and click.y is not None:
                side = self.size or _default_side(click, image.size)
                windows[window_around(click.x, click.y, side, image.size)].append(index)
        windows.pop((0, 0, *image.size), None)  # The same look again would give the same answer.
        for window, indices in windows.items():
            closer = self.grounder.ground(image.crop(window), [instructions[index] for index in indices])
            for index, second in zip(indices, closer, strict=True):
                clicks[index] = _combined(clicks[index], second, window, image.size)
        return clicks


def window_around(x: float, y: float, side: int, screen: tuple[int, int]) -> Window:
    """A square centred on the point, moved and cut to lie on the screen."""
    width, height = min(side, screen[0]), min(side, screen[1])
    left = min(max(round(x - width / 2), 0), screen[0] - width)
    top = min(max(round(y - height / 2), 0), screen[1] - height)
    return left, top, left + width, top + height


def _default_side(first: Click, screen: tuple[int, int]) -> int:
    return WRITTEN_CROP if first.mask is None else max(MIN_ZOOM_SIZE, round(MASK_CROP * min(screen)))


def _combined(first: Click, second: Click, window: Window, screen: tuple[int, int]) -> Click:
    if second.x is None or second.y is None:
        return first
    left, top, right, bottom = window
    click = Click(left + second.x, top + second.y, second.confidence, f"{second.method}, zoomed")
    if first.mask is None or second.mask is None:
        return click
    # The workflow starts from the stored mask, and Python must click where it does.
    whole = as_stored(first.mask)
    click = replace(click, mask=(whole + _on_screen(second.mask, window, screen, whole.shape)) / 2)
    if second.method == RERANKED:
        return click
    far, near = _in_window(whole, window, screen, second.mask.shape), second.mask
    # A model that never saw close-ups can be sure of a wrong place in one, so the first look is not simply dropped.
    agreement = (far / (far.max() or 1) + 1 - (first.confidence or 0)) * (near + UNSEEN)
    if not (regions := top_regions(agreement**2, (right - left, bottom - top), 1)):
        return click
    confidence = float((far + near).flat[agreement.argmax()]) / 2
    method = (
        EMPTY_LOOKS if all(look.method.startswith(EMPTY_MASK_METHODS) for look in (first, second)) else "both looks"
    )
    return Click(left + regions[0].x, top + regions[0].y, confidence, f"{method}, zoomed", click.mask)


def _in_window(mask: Mask, window: Window, screen: tuple[int, int], shape: tuple[int, ...]) -> Mask:
    """The part of a whole screen's mask that a crop covers, at the size of the crop's mask."""
    left, top, right, bottom = np.multiply(window, mask.shape[::-1] * 2) / (screen * 2)
    part = Image.fromarray(mask).resize((shape[1], shape[0]), Image.Resampling.BILINEAR, (left, top, right, bottom))
    return np.asarray(part)


def _on_screen(mask: Mask, window: Window, screen: tuple[int, int], shape: tuple[int, ...]) -> Mask:
    """The crop's mask in its place on an empty mask of the whole screen."""
    scale = (shape[1] / screen[0], shape[0] / screen[1]) * 2
    left, top, right, bottom = (round(edge * factor) for edge, factor in zip(window, scale, strict=True))
    size = (max(right - left, 1), max(bottom - top, 1))
    whole = Image.new("F", (shape[1], shape[0]))
    whole.paste(Image.fromarray(mask).resize(size, Image.Resampling.BOX), (left, top))
    return np.array(whole, dtype=np.float32)
