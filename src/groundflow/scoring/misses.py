"""What kind of miss each miss is."""

import math
from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum

from groundflow.data.clicks import EMPTY_MASK_METHODS
from groundflow.data.examples import Example, Target
from groundflow.data.predictions import Prediction

NEAR_SHARE = 0.02
"""A miss is near within this share of the screenshot's diagonal: 44 pixels at 1920 × 1080."""
NEAR_PIXELS = 10


class Miss(StrEnum):
    NEAR = "near the target"
    OTHER_ELEMENT = "on another element"
    EMPTY_MASK = "empty mask"
    ELSEWHERE = "elsewhere"
    NOT_REFUSED = "should have refused"
    NO_CLICK = "no click"
    MISSING = "no prediction"


def has_empty_mask(prediction: Prediction) -> bool:
    return prediction.method is not None and prediction.method.startswith(EMPTY_MASK_METHODS)


def covers_centre(target: Target, other: Target) -> bool:
    """Then the two are one element, annotated twice, or the first is a panel that holds the other."""
    return other.box is not None and target.hit((other.box[0] + other.box[2]) / 2, (other.box[1] + other.box[3]) / 2)


class MissSorter:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = examples
        self.elements: dict[str, list[Target]] = defaultdict(list)
        for example in examples:
            if example.target and example.target.box:
                self.elements[example.screenshot].append(example.target)

    def sort(self, predictions: Sequence[Prediction | None], hits: Sequence[bool | None]) -> list[Miss | None]:
        """For each example, its kind of miss. None where it is a hit, or has no label."""
        cases = zip(self.examples, predictions, hits, strict=True)
        return [self._kind(example, prediction) if hit is False else None for example, prediction, hit in cases]

    def _kind(self, example: Example, prediction: Prediction | None) -> Miss:
        if prediction is None:
            return Miss.MISSING
        x, y, target = prediction.x, prediction.y, example.target
        if x is None or y is None:
            return Miss.NO_CLICK
        if target is None or target.box is None:
            return Miss.NOT_REFUSED
        if has_empty_mask(prediction):
            return Miss.EMPTY_MASK
        if any(other.hit(x, y) and not covers_centre(other, target) for other in self.elements[example.screenshot]):
            return Miss.OTHER_ELEMENT
        near = max(NEAR_PIXELS, NEAR_SHARE * math.hypot(example.width, example.height))
        if target.polygon:
            edges = zip(target.polygon, target.polygon[1:] + target.polygon[:1], strict=True)
            distance = min(_to_edge(complex(x, y), complex(*start), complex(*end)) for start, end in edges)
        else:
            x0, y0, x1, y1 = target.box
            distance = math.hypot(max(x0 - x, 0, x - x1), max(y0 - y, 0, y - y1))
        return Miss.NEAR if distance <= near else Miss.ELSEWHERE


def _to_edge(point: complex, start: complex, end: complex) -> float:
    along = ((point - start) / (end - start)).real if end != start else 0
    return abs(point - start - min(max(along, 0), 1) * (end - start))
