"""Finds the boxes that hold nothing to see."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from groundflow.config.data import Convention
from groundflow.data.boxes import BadRecord, unit_box
from groundflow.data.samples import Box

BLANK_RANGE = 6  # levels between a region's darkest and lightest pixel
MANY_BOXES = 1000  # from which one pass over the whole image costs less than a look at each box


def boxes_in(numbers: Sequence[float]) -> list[Box]:
    return list(zip(numbers[::4], numbers[1::4], numbers[2::4], numbers[3::4], strict=True))


def blank_boxes(image: Image.Image, numbers: Sequence[float], convention: Convention) -> tuple[Box, ...]:
    units = {}
    for box in boxes_in(numbers):
        try:
            units[box] = unit_box(box, convention, image.size)[0]
        except BadRecord:
            continue
    corners = np.array(list(units.values())).reshape(-1, 4) * (image.size * 2)
    regions = np.hstack([np.floor(corners[:, :2]), np.ceil(corners[:, 2:])]).astype(int)
    is_blank, unsure = np.zeros(len(regions), bool), np.ones(len(regions), bool)
    if len(regions) >= MANY_BOXES:
        pixels = np.asarray(image).astype(np.int16)
        is_blank = _steps_over(0, pixels, regions) == 0
        unsure = ~is_blank & (_steps_over(BLANK_RANGE, pixels, regions) == 0)
    for at in np.flatnonzero(unsure):
        bands = image.crop(tuple(regions[at].tolist())).getextrema()
        is_blank[at] = all(high - low <= BLANK_RANGE for low, high in bands)  # type: ignore[misc]
    return tuple(box for box, blank in zip(units, is_blank, strict=True) if blank)


def _steps_over(levels: int, pixels: NDArray[np.int16], regions: NDArray[np.int64]) -> NDArray[np.int64]:
    """In each region, the pairs of neighbouring pixels that differ by more than `levels`."""
    x0, y0, x1, y1 = regions.T
    found = np.zeros(len(regions), np.int64)
    for axis, right, bottom in ((0, x1, y1 - 1), (1, x1 - 1, y1)):
        steps = (np.abs(np.diff(pixels, axis=axis)) > levels).any(axis=2)
        sums = np.pad(steps.cumsum(0, np.int32).cumsum(1, np.int32), (1, 0))
        found += sums[bottom, right] - sums[y0, right] - sums[bottom, x0] + sums[y0, x0]
    return found
