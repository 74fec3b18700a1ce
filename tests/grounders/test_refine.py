import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor
from pydantic import ValidationError

from groundflow.config.probing import ProberSettings, RefinedExperiment
from groundflow.data.clicks import Click
from groundflow.data.examples import Target
from groundflow.errors import UserError
from groundflow.grounders.refine import Refined
from groundflow.grounders.zoom import window_around
from groundflow.probing.judge import Judge
from groundflow.probing.views import marked_view
from groundflow.scoring.misses import has_empty_mask
from groundflow.seg2click.click import click_from_mask
from tests.plain import noise


class ColourFinder:
    """Finds the named colour on a grid of 32 by 32 cells, so that it is only as precise as the screen is small."""

    def ground(self, image, instructions):
        return [self._find(image, ImageColor.getrgb(name)) for name in instructions]

    def _find(self, image, colour):
        found = Image.fromarray((np.asarray(image) == colour).all(2).astype(np.float32))
        mask = np.asarray(found.resize((32, 32), Image.Resampling.BOX)) > 0
        return click_from_mask(mask.astype(np.float32), image.size) if mask.any() else Click(None, None, 0, "none")


class Fixed:
    def __init__(self, *clicks):
        self.clicks = clicks

    def ground(self, image, instructions):
        return list(self.clicks)


def refined(grounder, judge=None, **settings):
    return Refined(lambda: grounder, RefinedExperiment(refine="plain", **settings), judge)


def mask_click(*peaks):
    """A square of each probability, in a row, on a screenshot of 400 by 100."""
    mask = np.zeros((10, 40), np.float32)
    for place, peak in enumerate(peaks):
        mask[4:6, 10 * place + 4 : 10 * place + 6] = peak
    return click_from_mask(mask, (400, 100))


@given(st.floats(-50, 900), st.floats(-50, 900), st.integers(64, 700), st.integers(1, 800), st.integers(1, 800))
def test_the_window_is_whole_on_the_screen_and_holds_the_point(x, y, side, width, height):
    left, top, right, bottom = window_around(x, y, side, (width, height))
    assert (right - left, bottom - top) == (min(side, width), min(side, height))
    assert 0 <= left <= np.clip(x, 0, width) <= right <= width
    assert 0 <= top <= np.clip(y, 0, height) <= bottom <= height


def test_zoom_hits_small_targets_that_one_look_misses():
    boxes = {"red": (2, 3, 10, 11), "blue": (1210, 405, 1218, 413), "lime": (1590, 790, 1598, 798)}
    image = Image.new("RGB", (1600, 800), "white")
    for colour, box in boxes.items():
        image.paste(colour, box)
    zoomed = refined(ColourFinder(), zoom=True, zoom_size=128)
    *second, absent = zoomed.ground(image, [*boxes, "black"])
    for (colour, box), before, after in zip(boxes.items(), ColourFinder().ground(image, boxes), second, strict=True):
        assert Target("box", box).hit(after.x, after.y) and not Target("box", box).hit(before.x, before.y)
        assert zoomed.ground(image, [colour]) == [after]
        assert after.mask.shape == before.mask.shape
        assert abs(np.subtract(*(divmod(each.mask.argmax(), 32) for each in (before, after)))).max() <= 1
    assert absent.x is None


class TwoLooks:
    def __init__(self, first, second):
        self.looks, self.sizes = [first, second], []

    def ground(self, image, instructions):
        self.sizes.append(image.size)
        look = self.looks.pop(0)
        return [look if isinstance(look, Click) else click_from_mask(look, image.size)]


def lit(size, box, probability):
    mask = np.zeros((size, size), np.float32)
    mask[box[1] : box[3], box[0] : box[2]] = probability
    return mask


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (lit(100, (40, 40, 60, 60), 0.7), lit(40, (12, 24, 16, 28), 0.9), (440, 560)),
        (lit(100, (48, 48, 52, 52), 0.6), lit(40, (2, 2, 6, 6), 1), (500, 500)),
        (lit(100, (48, 48, 52, 52), 0.2), lit(40, (2, 2, 6, 6), 1), (340, 340)),
        (lit(100, (48, 48, 52, 52), 0.2), lit(40, (2, 2, 6, 6), 0.2), (500, 500)),
    ],
    ids=["sharpens a blur", "cannot overrule a sure look", "overrules an unsure look", "unless it is unsure too"],
)
def test_the_second_look(first, second, expected):
    looks = TwoLooks(first, second)
    [click] = refined(looks, zoom=True).ground(Image.new("RGB", (1000, 1000)), ["a"])
    assert looks.sizes[1] == (400, 400)
    assert (click.x, click.y) == pytest.approx(expected, abs=5) and 0 < click.confidence <= 1
    assert has_empty_mask(click) == (max(first.max(), second.max()) < 0.5)


def test_a_written_click_gets_a_wide_crop_and_the_second_answer():
    looks = TwoLooks(Click(1000, 600, 0.9, "generated"), Click(12, 12, 0.1, "generated"))
    [click] = refined(looks, zoom=True).ground(Image.new("RGB", (2000, 1200)), ["a"])
    assert looks.sizes[1] == (1024, 1024) and (click.x, click.y) == (500, 100)


def test_a_screen_no_larger_than_the_crop_is_seen_once():
    image = Image.new("RGB", (64, 60), "red")
    assert refined(ColourFinder(), zoom=True).ground(image, ["red"]) == ColourFinder().ground(image, ["red"])


def test_the_prober_chooses_among_rival_regions(tiny_backbone):
    judge = Judge(ProberSettings(model="unused", view=(56, 56), precision="fp32"), tiny_backbone("qwen2_vl"))
    image, instructions = noise(400, 100), ["open", "close the menu", "search", "save settings"]
    scores = [
        judge.scores([marked_view(image, x, 50, (56, 56)) for x in (50, 150, 250)], [each] * 3) for each in instructions
    ]
    rivals, alone, nothing = mask_click(0.49, 0.48, 0.47, 0.46), mask_click(0.9, 1e-6), Click(None, None, 0, "none")
    clicks = refined(Fixed(*[rivals] * 4, alone, nothing), judge, rerank=True).ground(image, [*instructions, "a", "b"])
    assert [(click.x, click.y) for click in clicks[:4]] == [(50 + 100 * np.argmax(each), 50) for each in scores]
    assert len({click.x for click in clicks[:4]}) > 1
    assert clicks[4:] == [alone, nothing]
    with pytest.raises(UserError, match="no mask"):
        refined(Fixed(Click(1, 1, 1, "written")), judge, rerank=True).ground(image, ["open"])


def test_a_threshold_abstains_which_is_right_on_a_refusal():
    sure, unsure = mask_click(0.9), mask_click(0.2)
    kept, dropped = refined(Fixed(sure, unsure), abstain_below=0.5).ground(noise(400, 100), ["a", "b"])
    assert kept == sure
    assert (dropped.x, dropped.y, dropped.confidence) == (None, None, unsure.confidence)
    assert Target("refusal").hit(dropped.x, dropped.y)


def test_a_refinement_must_change_something():
    with pytest.raises(ValidationError, match="zoom"):
        RefinedExperiment(refine="plain")
