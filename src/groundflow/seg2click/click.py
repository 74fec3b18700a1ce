"""From a mask to a click."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from groundflow.data.clicks import Click, Region

Mask = NDArray[np.float32]


def click_from_mask(mask: Mask, size: tuple[int, int]) -> Click:
    """The centroid of the largest 4-connected region of probability 0.5 or more, on a screenshot of `size`.

    The confidence is that region's mean probability times its share of all such pixels. With no region it is the peak.
    """
    positive = mask >= 0.5
    if positive.any():
        # Labelling costs by area, and a trained model's regions lie in a small part of the mask.
        window = _bounds(positive)
        labels, _ = ndimage.label(positive[window])
        areas = np.bincount(labels[positive[window]])
        # Labels rise in row order, so of equal regions argmax takes the one that starts first.
        region = labels == areas.argmax()
        x, y = _centroid(region)
        x, y = x + window[1].start, y + window[0].start
        confidence, method = mask[window][region].mean() * areas.max() / areas.sum(), "largest region"
    elif mask.any():
        (x, y), confidence, method = _centroid(mask), mask.max(), "weighted centroid"
    else:
        x, y, confidence, method = mask.shape[1] / 2, mask.shape[0] / 2, 0, "centre"
    return Click(x * size[0] / mask.shape[1], y * size[1] / mask.shape[0], float(confidence), method, mask)


def top_regions(mask: Mask, size: tuple[int, int], count: int) -> list[Region]:
    """The highest peaks, however low, each grown to half its own height. A region's score is its peak."""
    scale = np.array(size) / mask.shape[::-1]
    taken = np.zeros(mask.shape, dtype=bool)
    regions: list[Region] = []
    # A peak whose region runs into an earlier one is only its slope. There can be many, so the search is bounded.
    for _ in range(8 * count):
        rest = np.where(taken, 0, mask)
        peak = np.unravel_index(rest.argmax(), mask.shape)
        if len(regions) == count or not rest[peak] > 0:
            break
        labels, _ = ndimage.label(mask >= rest[peak] / 2)
        region = labels == labels[peak]
        if not taken[region].any():
            x, y = (_centroid(region) * scale).tolist()
            regions.append(Region(x, y, float(rest[peak])))
        taken |= region
    return regions


def _bounds(pixels: NDArray[np.bool_]) -> tuple[slice, slice]:
    rows, columns = np.flatnonzero(pixels.any(axis=1)), np.flatnonzero(pixels.any(axis=0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def _centroid(weights: NDArray) -> tuple[float, float]:
    columns, rows = (weights.sum(axis=axis, dtype=np.float64) for axis in (0, 1))
    x, y = (float(np.average(np.arange(len(mass)) + 0.5, weights=mass)) for mass in (columns, rows))
    return x, y
