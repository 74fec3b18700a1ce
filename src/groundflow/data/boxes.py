"""Box conventions, and the checks on a training box."""

from collections.abc import Iterable
from typing import get_args

from groundflow.config.data import Convention
from groundflow.data.samples import Box
from groundflow.errors import UserError

Size = tuple[int, int]
CONVENTIONS: tuple[Convention, ...] = get_args(Convention)
OVERSHOOT = 1 + 1e-6  # pixels


class BadRecord(Exception):
    """Its message is `kind` or `kind: detail`."""


def extent(convention: Convention, size: Size) -> Size:
    """The coordinates of the screenshot's far corner."""
    return (1, 1) if convention == "xyxy-unit" else (1000, 1000) if convention == "xyxy-1000" else size


def rescale(box: Box, convention: Convention, size: Size, to: Size) -> Box:
    """x0, y0, x1, y1 on a screenshot whose far corner is `to`. Where the scale stays, the values stay exactly."""
    x0, y0, x1, y1 = box
    if convention == "xywh-pixels":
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


def check_convention(boxes: Iterable[tuple[Box, Size]], declared: Convention, tolerance: float, name: str) -> None:
    """Stops where more than a share `tolerance` of boxes contradict the convention, and another one explains them."""
    boxes = list(boxes)
    misfits = {
        convention: [box for box, size in boxes if not _fits(box, convention, size)] for convention in CONVENTIONS
    }
    wrong = misfits[declared]
    fitting = [convention for convention in CONVENTIONS if 4 * len(misfits[convention]) < len(wrong)]
    if fitting and len(wrong) > tolerance * len(boxes):
        raise UserError(
            f"The boxes of {name} contradict `boxes: {declared}`: {len(wrong):,} of {len(boxes):,} checked do not "
            f"fit it, such as {list(wrong[0])}. Conventions that would fit: {', '.join(fitting)}. "
            "Set `boxes` to the one that the file was written in."
        )


def _fits(box: Box, convention: Convention, size: Size) -> bool:
    # Values in 0-1 are in range under any convention, but would put every target in the top left pixel.
    if convention != "xyxy-unit" and max(box) < 2:
        return False
    try:
        unit_box(box, convention, size)
    except BadRecord:
        return False
    return True
