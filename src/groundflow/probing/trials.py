"""The known right and wrong clicks that the prober is audited on."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, islice, zip_longest
from math import dist
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from groundflow.data.examples import Example
from groundflow.data.images import open_image
from groundflow.probing.results import ClickKind

Point = tuple[float, float]
CANDIDATES = 128
NEAR_MISS = (2, 24)  # pixels outside the box
SURROUNDINGS = (24, 10)  # pixels to each side of a place, in which to look for something drawn


class Trial(NamedTuple):
    example: Example
    clicks: dict[ClickKind, Point]
    """A kind is missing where the screenshot has no room for it."""


def target_point(example: Example) -> Point | None:
    """The middle of the part of the target that is on the screenshot. None without a box or polygon."""
    if example.target is None or example.target.box is None:
        return None
    x0, y0, x1, y1 = _box(example)
    return (x0 + x1) / 2, (y0 + y1) / 2


def draw_trials(examples: Sequence[Example], images: Path, count: int, seed: int) -> list[list[Trial]]:
    """At most `count`, spread over as many screenshots as there are. A list for each screenshot, in random order."""
    rng = Random(seed)
    screens = defaultdict(list)
    for example in rng.sample(examples, len(examples)):
        if target_point(example):
            screens[example.screenshot].append(example)
    # Shuffled again, or screenshots with many examples would come first.
    in_turn = chain.from_iterable(zip_longest(*rng.sample(list(screens.values()), len(screens))))
    chosen = defaultdict(list)
    for example in islice(filter(None, in_turn), count):
        chosen[example.screenshot].append(example)
    drawn = []
    for screenshot, some in chosen.items():
        grey = np.asarray(open_image(images / some[0].image, some[0].sha256).convert("L"), np.int16)
        trials = [_trial(example, screens[screenshot], grey, rng) for example in some]
        # A target that fills its screenshot leaves no wrong click.
        drawn.append([trial for trial in trials if "nothing" in trial.clicks])
    return list(filter(None, drawn))


def _trial(example: Example, neighbours: Sequence[Example], grey: np.ndarray, rng: Random) -> Trial:
    x0, y0, x1, y1 = _box(example)
    middle = (x0 + x1) / 2, (y0 + y1) / 2
    # A second element with the same instruction would be no wrong click.
    twins = [other for other in neighbours if other.instruction.casefold() == example.instruction.casefold()]

    def is_wrong(point: Point) -> bool:
        return 0 <= point[0] < example.width and 0 <= point[1] < example.height and not _hits(twins, point)

    def strokes(point: Point) -> float:
        """High on letters and icons, and low on a plain border."""
        (x, y), (across, down) = map(int, point), SURROUNDINGS
        return float(abs(np.diff(grey[max(y - down, 0) : y + down, max(x - across, 0) : x + across])).sum())

    def beside() -> Point:
        x, y, gap = rng.uniform(x0, x1), rng.uniform(y0, y1), rng.uniform(*NEAR_MISS)
        return rng.choice([(x0 - gap, y), (x1 + gap, y), (x, y0 - gap), (x, y1 + gap)])

    inside = [(rng.uniform(x0, x1), rng.uniform(y0, y1)) for _ in range(CANDIDATES)]
    anywhere = [(rng.uniform(0, example.width), rng.uniform(0, example.height)) for _ in range(CANDIDATES)]
    places = sorted(filter(is_wrong, anywhere), key=strokes)
    others = filter(is_wrong, filter(None, map(target_point, neighbours)))
    candidates: dict[ClickKind, list[Point]] = {
        "middle": [middle],
        "off-centre": [point for point in inside if _hits([example], point)],
        # With no other element known, the busiest place stands for one.
        "other element": sorted(others, key=lambda point: dist(point, middle)) or places[::-1],
        "near miss": list(filter(is_wrong, (beside() for _ in range(CANDIDATES)))),
        "nothing": places,
    }
    return Trial(example, {kind: points[0] for kind, points in candidates.items() if points})


def _box(example: Example) -> list[float]:
    assert example.target and example.target.box
    return np.clip(np.reshape(example.target.box, (2, 2)), 0, (example.width, example.height)).ravel().tolist()


def _hits(examples: Sequence[Example], point: Point) -> bool:
    return any(example.target and example.target.hit(*point) for example in examples)
