"""The element view, and the transcript probe that reads it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from groundflow.config.probing import ProberSettings
from groundflow.data.screens.canvas import font
from groundflow.probing.elements import SIZE, element_view
from groundflow.probing.judge import Judge
from groundflow.probing.transcripts import shared_words, transcribe
from tests.plain import noise

RED, GREEN, BLUE = range(3)


def window(scale):
    """Each text has a colour of its own: a button, two rows of a menu, and the caption of an empty field."""
    image = Image.new("RGB", (1000, 1100), "white")
    draw = ImageDraw.Draw(image)
    draw.rectangle((100, 100, 220, 132), "#ddd", "grey")
    draw.text((130, 108), "Save", "#f00", font(14))
    draw.rectangle((400, 100, 700, 300), "#eee", "grey")
    draw.text((410, 110), "Open file", "#0f0", font(14))
    draw.text((410, 142), "Close file", "#00f", font(14))
    draw.text((100, 408), "Name", "#f00", font(14))
    draw.rectangle((160, 400, 500, 430), "white", "grey")
    return image.resize((1000 * scale, 1100 * scale), Image.Resampling.NEAREST)


@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize(
    ("point", "shown"),
    [
        ((140, 116), {RED}),
        ((214, 128), {RED}),
        ((226, 116), set()),
        ((660, 118), {GREEN}),
        ((430, 150), {BLUE}),
        ((500, 250), set()),
        ((450, 415), {RED}),
        ((-5, 116), set()),
    ],
)
def test_a_view_holds_the_words_of_the_clicked_element_and_no_others(point, shown, scale):
    pixels = np.asarray(element_view(window(scale), *np.multiply(point, scale)), int).reshape(-1, 3)
    assert set(pixels[np.ptp(pixels, axis=1) > 100].argmax(1)) == shown


@given(st.integers(1, 90), st.integers(1, 90), st.floats(-0.1, 1.1), st.floats(-0.1, 1.1), st.booleans())
def test_any_click_on_any_picture_has_a_view(width, height, x, y, plain):
    image = Image.new("RGB", (width, height)) if plain else noise(width, height)
    assert element_view(image, x * width, y * height).size == SIZE


def test_shared_words_allow_for_wording_and_misreading():
    assert shared_words("Click the Save", "SAVE…") == shared_words("press Select", "Select") == 1
    assert shared_words("rename this folder", "Rename Fo1der") > shared_words("rename this folder", "New Folder") > 0
    assert shared_words("打开设置", "设置") > 0.5
    assert shared_words("go to the map", "To the top") == shared_words("+", "") == 0


def test_sharing_encodings_and_batches_changes_no_score(tiny_backbone):
    judge = Judge(ProberSettings(model="unused", precision="fp32"), tiny_backbone("qwen2_vl"))
    views, texts = [noise(56, 56, seed) for seed in (1, 2, 1)], ["open", "close the menu", "save"]
    encoded = judge.prober.encode(views)
    assert encoded[0] is encoded[2]
    assert transcribe(judge.prober, encoded) == [transcribe(judge.prober, [each])[0] for each in encoded]
    shared = judge.prober.probe(views, instructions=texts, encoded=encoded)[1]
    assert shared == pytest.approx(judge.prober.read_back(views, texts), abs=1e-4)


def test_a_view_of_fixed_size_is_read_back_unless_the_probe_is_named():
    probes = [
        ProberSettings(model="a", **each).probe
        for each in ({}, {"view": [64, 64]}, {"view": [64, 64], "probe": "yes-no"})
    ]
    assert probes == ["transcript", "read-back", "yes-no"]
