"""Box conventions, and the checks on a training box."""

from typing import get_args

from groundflow.config.data import Convention
from groundflow.data.samples import Box

Size = tuple[int, int]
CONVENTIONS: tuple[Convention, ...] = get_args(Convention)
DEFAULT_CONVENTION: Convention = "xyxy-unit"
OVERSHOOT = 1 + 1e-6  # pixels
_EXTENTS = {"xyxy-unit": (1, 1), "xywh-unit": (1, 1), "xywh-percent": (100, 100), "xyxy-1000": (1000, 1000)}


class BadRecord(Exception):
    """Its message is `kind` or `kind: detail`."""


def extent(convention: Convention, size: Size) -> Size:
    """The coordinates of the screenshot's far corner."""
    return _EXTENTS.get(convention, size)


def in_pixels(convention: Convention) -> bool:
    return convention not in _EXTENTS


def rescale(box: Box, convention: Convention, size: Size, to: Size) -> Box:
    """x0, y0, x1, y1 on a screenshot whose far corner is `to`. Where the scale stays, the values stay exactly."""
    x0, y0, x1, y1 = box
    if convention.startswith("xywh"):
        x1, y1 = x0 + x1, y0 + y1
    width, height = extent(convention, size)
    if (width, height) == to:
        return x0, y0, x1, y1
    return x0 * to[0] / width, y0 * to[1] / height, x1 * to[0] / width, y1 * to[1] / height


def unit_box(box: Box, convention: Convention, size: Size) -> tuple[Box, bool]:
    """The box in 0-1, and whether it had to be clipped."""
    x0, y0, x1, y1 = unit = rescale(box, convention, size, (1, 1))
    if 0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1:
        return unit, False
    if x1 < x0 or y1 < y0:
        raise BadRecord(f"inverted box: {list(box)} as {convention}")
    if max(-x0, x1 - 1) * size[0] > OVERSHOOT or max(-y0, y1 - 1) * size[1] > OVERSHOOT:
        raise BadRecord(f"out-of-range box: {list(box)} as {convention} on {size[0]} x {size[1]} pixels")
    x0, y0, x1, y1 = (min(max(value, 0.0), 1.0) for value in unit)
    if x0 == x1 or y0 == y1:
        raise BadRecord(f"empty box: {list(box)} as {convention}")
    return (x0, y0, x1, y1), True


def around(point: tuple[float, float], radius: float, convention: Convention, size: Size) -> Box:
    """The square about a point, in pixels, as far as it is on the screenshot."""
    width, height = extent(convention, size)
    x, y = point[0] * size[0] / width, point[1] * size[1] / height
    if not (-OVERSHOOT < x < size[0] + OVERSHOOT and -OVERSHOOT < y < size[1] + OVERSHOOT):
        raise BadRecord(f"out-of-range point: {list(point)} as {convention} on {size[0]} x {size[1]} pixels")
    return max(x - radius, 0.0), max(y - radius, 0.0), min(x + radius, size[0]), min(y + radius, size[1])


def stored_size(size: Size, orientation: int) -> Size:
    """The stored size of an image that has `size` once its EXIF orientation is applied."""
    return (size[1], size[0]) if orientation >= 5 else size


def upright(box: Box, orientation: int, corner: Size) -> Box:
    """From an image's stored pixels, whose far corner is `corner`, to the image as its EXIF orientation shows it."""
    x0, y0, x1, y1 = box
    if orientation in (2, 3, 7, 8):
        x0, x1 = corner[0] - x1, corner[0] - x0
    if orientation in (3, 4, 6, 7):
        y0, y1 = corner[1] - y1, corner[1] - y0
    return (y0, x0, y1, x1) if orientation >= 5 else (x0, y0, x1, y1)
