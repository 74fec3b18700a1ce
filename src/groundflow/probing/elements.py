"""Cuts out the element under a click, from pixels alone, so that a small model has only its words to read.

A surface is an area without edges: the face of a button, a row, a page. Marks are the letters and icons on it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

SIZE = (336, 168)
# Lengths are pixels of a screenshot whose short side is up to about this long. Larger ones are reduced first.
USUAL_SIDE = 1200
REACH = (640, 96)
EDGE_CONTRAST = 10  # levels of 255
SURFACE_AREA = 200  # less is the inside of a letter or of a check box
CONTROL_HEIGHT = 64
PHRASES_A_CONTROL = 3  # a low surface with more is a bar of several controls
WORD_GAP, LINE_GAP = 11, 9
CAPTION_REACH = (170, 30)  # to the left of an empty field, and above it
MAX_ENLARGEMENT = 2.5


class _Rect(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def height(self) -> int:
        return self.bottom - self.top


def element_view(image: Image.Image, x: float, y: float) -> Image.Image:
    """What is written on the element at this point, on its own background. A click on nothing gives a blank view."""
    if not (0 <= x <= image.width and 0 <= y <= image.height):
        return Image.new("RGB", SIZE, "white")
    scale = max(1, round(min(image.size) / USUAL_SIDE))
    x, y, across, down = min(int(x), image.width - 1), min(int(y), image.height - 1), *(scale * n for n in REACH)
    left, top = max(x - across, 0), max(y - down, 0)
    near = image.crop((left, top, min(x + across, image.width), min(y + down, image.height))).reduce(scale)
    x, y, pixels = (x - left) // scale, (y - top) // scale, np.asarray(near)

    surfaces = _surfaces(pixels)
    if not surfaces.any():  # as on a photograph
        return _laid_out([near.crop((x - 80, y - 28, x + 80, y + 28))], "white")
    own = surfaces == (surfaces[y, x] or _nearest_surface(surfaces, x, y))
    phrases, [extent] = _phrases(own, surfaces), _rects(own.view(np.uint8))
    if extent.height <= CONTROL_HEIGHT and len(phrases) <= PHRASES_A_CONTROL:
        parts = sorted(phrases) or [_with_caption(extent)]
    else:
        parts = [part for phrase in _on_line(phrases, x, y) for part in _with_title(phrase, phrases)]
    if not parts:
        return Image.new("RGB", SIZE, "white")
    return _laid_out([near.crop(part) for part in parts], tuple(np.median(pixels[own], 0).astype(int).tolist()))


def _surfaces(pixels: NDArray[np.uint8]) -> NDArray[np.int32]:
    """A number for each surface, and 0 elsewhere."""
    # Each pixel with its neighbours above and to the left. ndimage's filters take several times as long.
    planes = np.pad(pixels.transpose(2, 0, 1), ((0, 0), (1, 0), (1, 0)), "edge")
    corners = np.stack([planes[:, 1:, 1:], planes[:, :-1, 1:], planes[:, 1:, :-1], planes[:, :-1, :-1]])
    areas, _ = ndimage.label(np.ptp(corners, axis=0).max(0) <= EDGE_CONTRAST)
    return np.where(np.bincount(areas.ravel())[areas] >= SURFACE_AREA, areas, 0)


def _nearest_surface(surfaces: NDArray[np.int32], x: int, y: int) -> int:
    rows, columns = np.nonzero(surfaces)
    nearest = np.argmin((rows - y) ** 2 + (columns - x) ** 2)
    return int(surfaces[rows[nearest], columns[nearest]])


def _phrases(own: NDArray[np.bool_], surfaces: NDArray[np.int32]) -> list[_Rect]:
    """Runs of marks on one surface. A control that lies on it has a surface of its own, and so is no mark."""
    islands, count = ndimage.label(~own, np.ones((3, 3)))
    is_mark = np.ones(count + 1, bool)
    is_mark[islands[surfaces > 0]] = False
    runs, _ = ndimage.label(ndimage.maximum_filter(is_mark[islands], (3, WORD_GAP)))
    # The thinnest are ruled lines.
    return [each for each in _rects(runs) if 8 <= each.height <= CONTROL_HEIGHT]


def _rects(numbered: NDArray[np.integer]) -> list[_Rect]:
    return [_Rect(across.start, down.start, across.stop, down.stop) for down, across in ndimage.find_objects(numbered)]


def _on_line(phrases: list[_Rect], x: int, y: int) -> list[_Rect]:
    """The phrase at the click. Where there is none, as in a wide row, those to its left and its right."""

    def gap(phrase: _Rect) -> int:
        return max(phrase.top - y, y - phrase.bottom, 0)

    line = sorted(phrase for phrase in phrases if gap(phrase) <= LINE_GAP)
    if under := [phrase for phrase in line if phrase.left <= x <= phrase.right]:
        return [min(under, key=gap)]
    return [each for each in line if each.right < x][-1:] + [each for each in line if each.left > x][:1]


def _with_title(phrase: _Rect, phrases: list[_Rect]) -> list[_Rect]:
    """The second of two lines that stand alone describes the first. More lines are a list."""

    def stacked(upper: _Rect, lower: _Rect) -> bool:
        return 0 <= lower.top - upper.bottom <= LINE_GAP and upper.left < lower.right and lower.left < upper.right

    titles = [each for each in phrases if stacked(each, phrase)][:1]
    if any(stacked(each, title) or stacked(phrase, each) for title in titles for each in phrases):
        return [phrase]
    return [*titles, phrase]


def _with_caption(control: _Rect) -> _Rect:
    """A control without words, such as an empty field, is named by what stands before or above it."""
    across, up = CAPTION_REACH
    right = min(control.right, control.left + across)
    return _Rect(max(control.left - across, 0), max(control.top - up, 0), right, control.bottom)


def _laid_out(parts: list[Image.Image], background: str | tuple[int, ...]) -> Image.Image:
    """One under the other, in the middle of the view."""
    width, height = max(part.width for part in parts), sum(part.height + 4 for part in parts)
    scale = min(MAX_ENLARGEMENT, 0.94 * SIZE[0] / width, SIZE[1] / height)
    sheet = Image.new("RGB", (round(SIZE[0] / scale), round(SIZE[1] / scale)), background)
    top = (sheet.height - height) // 2 + 2
    for part in parts:
        sheet.paste(part, ((sheet.width - part.width) // 2, top))
        top += part.height + 4
    return sheet.resize(SIZE, Image.Resampling.BICUBIC)
