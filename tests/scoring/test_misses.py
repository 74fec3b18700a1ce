import random

import numpy as np
import pytest

from groundflow.data.examples import Example, Target
from groundflow.data.predictions import Prediction
from groundflow.scoring.collapse import Collapse, CollapseCheck
from groundflow.scoring.misses import Miss, MissSorter, has_empty_mask
from groundflow.seg2click.click import click_from_mask

TRIANGLE = Target("polygon", (0, 0, 800, 800), [(0, 0), (800, 0), (0, 800)])


def box(x, y, side=40):
    return Target("box", (x, y, x + side, y + side))


def example(target, screenshot="a", size=(1920, 1080)):
    return Example("id", str(screenshot), None, *size, f"click {target}", target)


@pytest.mark.parametrize(
    ("target", "click", "kind"),
    [
        (box(100, 100), (120, 120), None),
        (box(100, 100), (120, 183), Miss.NEAR),
        (box(100, 100), (120, 186), Miss.ELSEWHERE),
        (box(100, 100), (150, 120), Miss.OTHER_ELEMENT),
        (box(100, 100), (97, 97), Miss.NEAR),  # in another annotation of the target itself
        (box(100, 100), (910, 910), Miss.ELSEWHERE),  # where only another screenshot has an element
        (box(100, 100), (150, 120, 0.2, "weighted centroid, zoomed"), Miss.EMPTY_MASK),
        (box(100, 100), (None, None), Miss.NO_CLICK),
        (box(100, 100), None, Miss.MISSING),
        (TRIANGLE, (420, 420), Miss.NEAR),
        (TRIANGLE, (700, 700), Miss.ELSEWHERE),
        (Target("refusal"), (5, 5), Miss.NOT_REFUSED),
    ],
)
def test_each_miss_has_one_kind(target, click, kind):
    examples = [example(target), example(box(145, 100)), example(box(95, 95)), example(box(900, 900), "b")]
    hit = bool(click) and target.hit(*click[:2])
    assert MissSorter(examples).sort([click and Prediction("id", *click)] * 4, [hit, True, True, True])[0] == kind


@pytest.mark.parametrize(("peak", "empty"), [(0, True), (0.49, True), (0.5, False)])
def test_an_empty_mask_is_told_from_the_way_that_its_click_was_derived(peak, empty):
    click = click_from_mask(np.full((4, 4), peak, np.float32), (8, 8))
    assert has_empty_mask(Prediction.from_click("id", click)) == empty


def collapse(examples, click):
    predictions = [Prediction("id", *click(one)) for one in examples]
    hits = [one.target.hit(each.x, each.y) for one, each in zip(examples, predictions, strict=True)]
    return CollapseCheck(examples).collapse(predictions, hits)


@pytest.mark.parametrize("on_each", [1, 2, 10])
def test_one_click_is_a_collapse_and_being_right_or_random_is_not(on_each):
    rng = random.Random(0)
    sizes = [(1920, 1080), (1280, 900), (3840, 2160)]
    examples = [
        example(box(rng.randrange(1200), rng.randrange(800)), n // on_each, sizes[n // on_each % 3]) for n in range(60)
    ]
    assert collapse(examples, lambda one: (300, 200)) == Collapse.ONE_CLICK
    assert collapse(examples, lambda one: (one.width / 2 + rng.random(), one.height / 2)) == Collapse.ONE_CLICK
    on_each_screenshot = collapse(examples, lambda one: (int(one.image) * 397 % 1200, 200))
    assert on_each_screenshot == (Collapse.ONE_CLICK if on_each > 1 else None)
    assert collapse(examples, lambda one: one.target.box[:2]) is None
    assert collapse(examples, lambda one: (rng.randrange(1200), rng.randrange(800))) is None
    assert collapse(examples, lambda one: (None, None)) is None


def test_several_wordings_of_one_target_may_get_one_click():
    wordings = [Example("id", str(n // 4), None, 900, 900, str(n), box(n // 4 * 80, 0)) for n in range(40)]
    assert collapse(wordings, lambda one: (one.target.box[0], 500)) is None
