"""A second look, at full resolution, around the first answer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from groundflow.data.clicks import Click
from groundflow.grounders.base import Grounder

Window = tuple[int, int, int, int]


@dataclass(frozen=True)
class Zoom:
    grounder: Grounder
    size: int
    """The side of the crop, in pixels of the screenshot."""

    def ground(self, image: Image.Image, instructions: Sequence[str]) -> list[Click]:
        return self.look_again(image, instructions, self.grounder.ground(image, instructions))

    def look_again(self, image: Image.Image, instructions: Sequence[str], first_looks: Sequence[Click]) -> list[Click]:
        clicks = list(first_looks)
        windows: dict[Window, list[int]] = defaultdict(list)
        for index, click in enumerate(clicks):
            if click.x is not None and click.y is not None:
                windows[window_around(click.x, click.y, self.size, image.size)].append(index)
        windows.pop((0, 0, *image.size), None)  # The same look again would give the same answer.
        for window, indices in windows.items():
            closer = self.grounder.ground(image.crop(window), [instructions[index] for index in indices])
            for index, second in zip(indices, closer, strict=True):
                clicks[index] = _mapped_back(clicks[index], second, window, image.size)
        return clicks


def window_around(x: float, y: float, side: int, screen: tuple[int, int]) -> Window:
    """A square centred on the point, moved and cut to lie on the screen."""
    width, height = min(side, screen[0]), min(side, screen[1])
    left = min(max(round(x - width / 2), 0), screen[0] - width)
    top = min(max(round(y - height / 2), 0), screen[1] - height)
    return left, top, left + width, top + height


def _mapped_back(first: Click, second: Click, window: Window, screen: tuple[int, int]) -> Click:
    if second.x is None or second.y is None:
        return first
    mask = None
    if first.mask is not None and second.mask is not None:
        mask = _on_screen(second.mask, window, screen, first.mask.shape)
    return Click(window[0] + second.x, window[1] + second.y, second.confidence, f"{second.method}, zoomed", mask)


def _on_screen(
    mask: NDArray[np.float32], window: Window, screen: tuple[int, int], shape: tuple[int, ...]
) -> NDArray[np.float32]:
    """The crop's mask in its place on an empty mask of the whole screen."""
    scale = (shape[1] / screen[0], shape[0] / screen[1]) * 2
    left, top, right, bottom = (round(edge * factor) for edge, factor in zip(window, scale, strict=True))
    size = (max(right - left, 1), max(bottom - top, 1))
    whole = Image.new("F", (shape[1], shape[0]))
    whole.paste(Image.fromarray(mask).resize(size, Image.Resampling.BOX), (left, top))
    return np.array(whole, dtype=np.float32)
