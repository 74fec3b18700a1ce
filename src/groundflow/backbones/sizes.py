"""The size to which a screenshot is resized for a model that reads it whole."""

import math

from groundflow.config.base import MIN_PIXELS


def fitted_size(size: tuple[int, int], step: int, max_pixels: float, min_pixels: int = MIN_PIXELS) -> tuple[int, int]:
    """Sides that are multiples of `step`, and an area within the two limits.

    It equals qwen-vl-utils' `smart_resize`, which cannot be imported without torch and a video decoder.
    """
    area, min_pixels = size[0] * size[1], int(min(min_pixels, max_pixels))
    steps = [max(1, round(side / step)) for side in size]
    if steps[0] * steps[1] * step**2 > max_pixels:
        # A thin image under a small budget would round down to nothing.
        steps = [max(1, math.floor(side / math.sqrt(area / max_pixels) / step)) for side in size]
    elif steps[0] * steps[1] * step**2 < min_pixels:
        steps = [math.ceil(side * math.sqrt(min_pixels / area) / step) for side in size]
    return steps[0] * step, steps[1] * step
