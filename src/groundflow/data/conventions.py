"""The one check of boxes, points and clicks against the convention that they are read in."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from groundflow.config.data import Convention
from groundflow.data.boxes import CONVENTIONS, OVERSHOOT, Size, extent, in_pixels
from groundflow.errors import UserError

Placed = tuple[Sequence[float], Size]
"""A box's four numbers or a point's two, and the size of its screenshot."""

# Released benchmarks have a few boxes that leave the image, and models a few clicks.
ODD_SHARE = 0.05
NONE_FITS_SHARE = 0.25
ENOUGH_BOXES = 4
# How many values would have passed a smaller space's edge, had they been spread over the declared one. Files are
# often in thousandths, so little evidence is asked for there.
ENOUGH_FOR_THOUSANDTHS, ENOUGH_FOR_OTHERS = 4, 15


@dataclass(frozen=True)
class Contradiction:
    evidence: str
    fitting: list[Convention]


def check_boxes(boxes: Iterable[tuple[Convention, Placed]], tolerance: float, name: str, *, strict: bool) -> None:
    """Stops where the values contradict their convention. Unless `strict`, only if another one explains them."""
    by_convention = defaultdict(list)
    for convention, placed in boxes:
        by_convention[convention].append(placed)
    for declared, some in by_convention.items():
        found = contradiction(some, declared, tolerance)
        if found and (found.fitting or strict):
            remedy = "No convention fits: check that the images have the size at which they were annotated."
            if found.fitting:
                remedy = f"Conventions that would fit: {', '.join(found.fitting)}. Set `boxes: {found.fitting[0]}`"
                remedy += ", or whichever of them the file was written in." if found.fitting[1:] else "."
            raise UserError(
                f"The boxes of {name} contradict `boxes: {declared}`: {found.evidence}. {remedy} "
                "If they are right as they are, set `insist: true`. See `groundflow docs data box-conventions`."
            )


def contradiction(
    placed: Sequence[Placed], declared: Convention, tolerance: float, others: Sequence[Convention] = CONVENTIONS
) -> Contradiction | None:
    """More than a share `tolerance` does not fit, or all fit but in a way that only another convention explains."""
    if not (placed := [(tuple(values), size) for values, size in placed if any(values)]):  # zeros stand for none
        return None
    every, distinct = _Values(placed), _Values(list(dict.fromkeys(placed)))
    misfits = {convention: int(every.misfits(convention).sum()) for convention in CONVENTIONS}
    wrong, count = misfits[declared], len(placed)
    others = [other for other in others if other != declared and not distinct.are_corners(other)]
    if not distinct.is_box.any():  # a point has no width
        others = [other for other in others if other not in ("xywh-unit", "xywh-pixels")]
    allowed = wrong + round(ODD_SHARE * count)  # the right convention has its odd values too
    as_good = sorted((other for other in others if misfits[other] <= allowed), key=misfits.__getitem__)

    def likeliest(some: list[Convention]) -> list[Convention]:
        some = [one for one in some if misfits[one] <= misfits[some[0]] + ODD_SHARE * count]
        return [one for one in some if not any(distinct.fill(other, one) for other in some)] or some

    if wrong > tolerance * count:
        # A few strays fit any larger space, but values from that space would stray far more often.
        fitting = [
            one for one in as_good if 4 * misfits[one] < wrong and 4 * wrong >= every.expected_past(declared, one)
        ]
        if wrong == 1:  # a stray, unless it is all there is, and a thousand times too large or too small
            fitting = [one for one in fitting if count == 1 and 1 in (_scale(one), _scale(declared))]
        if fitting or (wrong > max(NONE_FITS_SHARE, tolerance) * count and wrong > 2):
            example = list(placed[every.misfits(declared).argmax()][0])
            return Contradiction(f"{wrong:,} of {count:,} checked do not fit it, such as {example}", likeliest(fitting))
    if distinct.are_corners(declared) and (wrong or distinct.is_box.sum() >= ENOUGH_BOXES):
        corners = [one for one in as_good if _scale(one) == _scale(declared) or distinct.fill(one, declared)]
        if corners:
            evidence = "the last two numbers are larger than the first two, as a far corner's are"
            return Contradiction(evidence, likeliest(corners))
    for other in as_good:
        if distinct.fill(other, declared):
            space = "the screenshots' pixels" if in_pixels(other) else f"0-{_scale(other)}"
            where = "on screens that are larger" if in_pixels(declared) else "in a larger space"
            how_often = "seldom" if misfits[other] else "never"
            return Contradiction(f"the values fill {space} and {how_often} pass it, {where}", [other])
    return None


def _scale(convention: Convention) -> int:
    """The largest value, or 0 for pixels."""
    return extent(convention, (0, 0))[0]


class _Values:
    def __init__(self, placed: Sequence[Placed]) -> None:
        self.is_box = np.array([len(values) == 4 for values, _ in placed])
        numbers = np.array([(*values, *values)[:4] for values, _ in placed], float).clip(-1e12, 1e12)
        self.first, self.last = numbers[:, :2], numbers[:, 2:]
        self.sizes = np.array([size for _, size in placed], float)

    def misfits(self, convention: Convention) -> NDArray[np.bool_]:
        far, edge = self._far(convention), self._edge(convention)
        slack = OVERSHOOT * edge / self.sizes
        wrong = ((self.first < -slack) | (far > edge + slack) | (far < self.first)).any(axis=1)
        wrong |= self.is_box & (far == self.first).any(axis=1)
        if _scale(convention) != 1:
            # Fractions are in range under any convention, but would put every target in the top left corner.
            is_small = np.maximum(self.first, self.last).max(axis=1) < 2
            wrong |= is_small & (self.is_box | (self.last % 1).any(axis=1))
        return wrong

    def are_corners(self, convention: Convention) -> bool:
        """Only a target near the top left has a width and a height that are larger than its x and y."""
        grows = (self.last > self.first)[self.is_box].all(axis=1)
        return convention.startswith("xywh") and int(grows.sum()) >= 0.9 * max(grows.size, 1)

    def expected_past(self, inner: Convention, outer: Convention) -> float:
        """How many values that are spread over the space of `outer` would lie past the edge of `inner`."""
        return float((1 - np.minimum(self._edge(inner) / self._edge(outer), 1).prod(axis=1)).sum())

    def fill(self, inner: Convention, outer: Convention) -> bool:
        """Whether the values reach the edge of the smaller space `inner` and, but for a few, stop there."""
        reached = self._far(inner) / self._edge(inner)
        expected, past = self.expected_past(inner, outer), (reached > 1.005).any(axis=1)
        enough = ENOUGH_FOR_THOUSANDTHS if inner == "xyxy-1000" else ENOUGH_FOR_OTHERS
        # Targets that crowd into a corner of a large screen thin out gradually, where a real edge cuts them off.
        near_edge = (reached[~past] >= 0.8).any(axis=1).sum()
        strays = np.clip(near_edge / 5, expected / 100, expected / 10)
        across = reached[~past].max(axis=0, initial=0)
        return bool(expected >= enough and past.sum() <= strays and across.max() >= 0.8 and across.min() >= 0.5)

    def _far(self, convention: Convention) -> NDArray[np.float64]:
        return self.last + self.first * self.is_box[:, None] if convention.startswith("xywh") else self.last

    def _edge(self, convention: Convention) -> NDArray[np.float64]:
        return self.sizes if in_pixels(convention) else np.full_like(self.sizes, _scale(convention))
