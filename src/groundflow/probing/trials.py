"""The known right and wrong clicks that the prober is audited on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from math import dist
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from groundflow.data.examples import Example
from groundflow.data.images import open_image
from groundflow.probing.views import MARK_RADII

Point = tuple[float, float]
DECOY_CANDIDATES = 32


class Trial(NamedTuple):
    example: Example
    right: Point
    wrong: Point


def target_point(example: Example) -> Point | None:
    """The middle of the part of the target that is on the screenshot. None without a box or polygon."""
    if example.target is None or example.target.box is None:
        return None
    x, y = np.clip(np.reshape(example.target.box, (2, 2)), 0, (example.width, example.height)).mean(0).tolist()
    return x, y


def draw_trials(examples: Sequence[Example], images: Path, count: int, seed: int) -> list[list[Trial]]:
    """At most `count`, spread over as many screenshots as there are. A list for each screenshot, in random order."""
    rng = Random(seed)
    screens = defaultdict(list)
    for example in rng.sample(examples, len(examples)):
        if point := target_point(example):
            screens[example.screenshot].append((example, point))
    # Shuffled again, or screenshots with many examples would come first.
    rounds = [_pairs(targets, images, rng) for targets in rng.sample(list(screens.values()), len(screens))]
    drawn = defaultdict(list)
    for trial in islice(chain.from_iterable(_in_turn(rounds)), count):
        drawn[trial.example.screenshot].append(trial)
    return list(drawn.values())


def _in_turn(rounds: Sequence[Iterator[list[Trial]]]) -> Iterator[list[Trial]]:
    """One from each in turn, and none before it is needed: one may cost decoding a screenshot."""
    while rounds:
        going = []
        for pairs in rounds:
            if (pair := next(pairs, None)) is not None:
                going.append(pairs)
                yield pair
        rounds = going


def _pairs(targets: list[tuple[Example, Point]], images: Path, rng: Random) -> Iterator[list[Trial]]:
    """Two near elements are each other's wrong click, so that two views serve four cases."""
    waiting = list(targets)
    while waiting:
        example, point = waiting.pop(0)
        if mate := _nearest_other(example, point, waiting):
            waiting.remove(mate)
            yield [Trial(example, point, mate[1]), Trial(*mate, point)]
        elif other := _nearest_other(example, point, targets):
            yield [Trial(example, point, other[1])]
        elif decoy := _decoy(example, images, rng):
            yield [Trial(example, point, decoy)]


def _nearest_other(
    example: Example, point: Point, targets: Sequence[tuple[Example, Point]]
) -> tuple[Example, Point] | None:
    others = [
        (other, its_point)
        for other, its_point in targets
        if other.instruction.casefold() != example.instruction.casefold()
        and not (_hits(example, its_point) or _hits(other, point))
    ]
    return min(others, key=lambda other: dist(point, other[1]), default=None)


def _decoy(example: Example, images: Path, rng: Random) -> Point | None:
    """With no other element known, the busiest of some random places: a blank one would be too easy to reject."""
    grey = open_image(images / example.image, example.sha256).convert("L")
    places = [(rng.randrange(grey.width), rng.randrange(grey.height)) for _ in range(DECOY_CANDIDATES)]
    pixels, (across, down) = np.asarray(grey), MARK_RADII

    def contrast(place: tuple[int, int]) -> float:
        x, y = place
        return float(pixels[max(y - down, 0) : y + down, max(x - across, 0) : x + across].std())

    def rings_target(place: tuple[int, int]) -> bool:
        assert example.target and example.target.box
        x0, y0, x1, y1 = example.target.box
        return x0 - across <= place[0] <= x1 + across and y0 - down <= place[1] <= y1 + down

    return max((place for place in places if not rings_target(place)), key=contrast, default=None)


def _hits(example: Example, point: Point) -> bool:
    return example.target is not None and example.target.hit(*point)
