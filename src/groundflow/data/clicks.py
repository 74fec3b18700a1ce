"""What every grounder answers."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

RERANKED = "re-ranked region"
"""The `method` of a click that the prober chose."""
EMPTY_LOOKS = "both looks empty"
EMPTY_MASK_METHODS = ("weighted centroid", "centre", EMPTY_LOOKS)
"""How a `method` starts if the mask is nowhere as high as 0.5."""


@dataclass(frozen=True)
class Region:
    """A place that the click could have gone to, in pixels of the screenshot."""

    x: float
    y: float
    score: float


@dataclass(frozen=True)
class Click:
    """`x` and `y` are in pixels of the screenshot as it was given; None is no click."""

    x: float | None
    y: float | None
    confidence: float | None
    """From 0 to 1. None from an endpoint, and for an answer that did not parse."""
    method: str
    """How the click was derived."""
    mask: NDArray[np.float32] | None = field(default=None, repr=False, compare=False)
    """Probabilities over the whole screenshot, at the model's own resolution."""
    unparsed: str | None = None
    """The text of an answer that named neither a point nor a refusal. It is a miss."""
