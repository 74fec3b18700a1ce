"""What the prober sees of a click."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from PIL import Image, ImageDraw

from groundflow.data.images import open_image
from groundflow.probing.elements import element_view

MARK_RADII = (64, 28)  # pixels: about one control, so that the ring surrounds its label and does not cross it
MARK_COLOUR = "red"
OFF_SCREEN = "grey"
BATCH = 32
ViewSetting = Literal["element"] | tuple[int, int]


class Spot(NamedTuple):
    """A point of a screenshot, in pixels, and the instruction that it is said to answer."""

    image: Path
    sha256: str | None
    x: float
    y: float
    instruction: str


def marked_view(image: Image.Image, x: float, y: float, size: tuple[int, int]) -> Image.Image:
    """The point is always in the middle, also at the screen's edge, with a ring around it."""
    width, height = size
    # Someone else's click can be any distance off the screen.
    x, y = min(max(x, -width), image.width + width), min(max(y, -height), image.height + height)
    view = Image.new("RGB", size, OFF_SCREEN)
    view.paste(image, (round(width / 2 - x), round(height / 2 - y)))
    left, top = max(width // 2 - MARK_RADII[0], 0), max(height // 2 - MARK_RADII[1], 0)
    ImageDraw.Draw(view).ellipse((left, top, width - 1 - left, height - 1 - top), outline=MARK_COLOUR, width=2)
    return view


def view_of(image: Image.Image, x: float, y: float, view: ViewSetting) -> Image.Image:
    return element_view(image, x, y) if view == "element" else marked_view(image, x, y, view)


def view_batches(spots: Sequence[Spot], view: ViewSetting) -> Iterator[tuple[list[Image.Image], list[str]]]:
    """Views and instructions, in order. Neighbours on one screenshot share its decoding, and stay in one batch."""
    views: list[Image.Image] = []
    instructions: list[str] = []
    for file, neighbours in groupby(spots, lambda spot: (spot.image, spot.sha256)):
        image = open_image(*file)
        for spot in neighbours:
            views.append(view_of(image, spot.x, spot.y, view))
            instructions.append(spot.instruction)
        if len(views) >= BATCH:
            yield views, instructions
            views, instructions = [], []
    if views:
        yield views, instructions
