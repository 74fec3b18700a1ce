"""What needs no browser: instructions, the widgets' parts, and the settings."""

import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from groundflow.config.screens import ScreensSettings
from groundflow.data.screens import vocabulary
from groundflow.data.screens.harvest.elements import Element, Phrase, Role, Survey
from groundflow.data.screens.harvest.labels import label
from groundflow.data.screens.widgets import assets, desktop
from groundflow.errors import UserError


def at(row, column=0):
    return 100.0 * column, 30.0 * row, 100.0 * column + 90, 30.0 * row + 24


def wordings(*elements, phrases=()):
    """Each element's instructions, over many seeds."""
    found = {element.box: set() for element in elements}
    for seed in range(40):
        for text, box in label(Survey((1000, 1000), list(elements), list(phrases)), 2, Random(seed))[0]:
            found[tuple(round(1000 * side) for side in box)].add(text)
    return list(found.values())


def test_equal_elements_are_told_apart_by_their_rows():
    phrases = [Phrase(f"Invoice {12 + row}", at(row), True) for row in range(2)]
    first, second = wordings(
        *(Element("button", at(row, 1), "Delete", context=[row]) for row in range(2)), phrases=phrases
    )
    assert "the Delete button beside Invoice 12" in first
    assert all("Invoice 12" in text for text in first) and all("Invoice 13" in text for text in second)


def test_an_icon_is_asked_for_by_its_function_unless_another_element_has_that_name():
    [alone] = wordings(Element("button", at(0), glyphs=["trash-fill"]))
    assert "move it to the trash" in alone and any("delete icon" in text for text in alone) and len(alone) > 20
    icon, _ = wordings(Element("button", at(0), glyphs=["trash"]), Element("link", at(5), "Bin", fault="clipped"))
    assert icon and not any(re.search(r"\bbin\b", text) for text in icon)
    [named] = wordings(Element("button", at(0), accessible_name="Empty the basket", glyphs=["trash"]))
    assert all("empty the basket" in text.lower() for text in named)


def test_a_wording_never_spells_another_elements_name():
    menu, _ = wordings(Element("menu item", at(0), "File"), Element("button", at(5), "Open"))
    assert len(menu) > 10 and not any("open" in text.lower() for text in menu)


def test_a_rival_counts_while_any_of_it_shows():
    target = Element("button", at(0), "Save")
    assert wordings(target, Element("button", at(5), "save…", fault="covered"))[0] == set()
    assert wordings(target, Element("button", at(5), "Save", fault="covered", visible=False))[0]


NAMES = (
    st.sampled_from(["Open", "Open file", "file", "{0} {x}", "…", "<image>", "打开", "+", "", "a & b c"]) | st.text()
)


@given(st.lists(st.tuples(st.sampled_from(Role.__args__), NAMES, NAMES, NAMES), max_size=8), st.integers(0, 99))
def test_every_element_gets_an_instruction_of_its_own_or_is_counted(rows, seed):
    elements = [
        Element(role, at(n), *(" ".join(text.split()) for text in texts)) for n, (role, *texts) in enumerate(rows)
    ]
    targets, dropped = label(Survey((1000, 1000), elements, []), 2, Random(seed))
    assert len({box for _, box in targets}) + dropped.total() == len(elements)
    assert len({text.casefold() for text, _ in targets}) == len(targets)
    assert all(text.strip() and "<image>" not in text for text, _ in targets)


def test_every_icon_can_be_drawn_and_is_known_by_its_name():
    for icon in vocabulary.icons():
        assert set(icon.glyphs) & set(assets.glyphs("material")), icon
        assert vocabulary.icon_named(icon.names) == icon
    assert all(file.is_file() for file in assets.files().values())


def test_widgets_have_an_open_vocabulary():
    pages = [desktop.screen(Random(seed), 1024, 768) for seed in range(150)]
    assert pages[7] == desktop.screen(Random(7), 1024, 768)
    assert (
        len({word.lower() for page in pages for word in re.findall(r"[A-Za-z]{3,}", re.sub("<.*?>", " ", page))}) > 2500
    )


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"pages": ["site/a.html"]}, "does not start with http"),
        ({"pages": "file:///site"}, "does not start with http"),
        ({"pages": []}, "a folder of HTML, or a list"),
        ({"pages": "site", "style": "widgets"}, "not both"),
        ({"scales": [2]}, "needs `pages` or `style: widgets`"),
        ({"style": "widgets", "replaced_words": 1}, "needs `pages`"),
    ],
)
def test_settings_that_cannot_apply_are_refused(settings, fault):
    with pytest.raises(ValidationError, match=fault):
        ScreensSettings(count=1, seed=1, **settings)


def test_a_missing_folder_page_or_browser_is_named(harvest, tmp_path):
    with pytest.raises(UserError, match=r"no folder .*absent"):
        harvest(tmp_path / "absent")
    with pytest.raises(UserError, match=r"no \.html file"):
        harvest({"a.txt": "", ".git/a.html": "", "node_modules/a.html": ""})
    with pytest.raises(UserError, match="no program"):
        harvest({"a.html": ""}, browser=str(tmp_path / "absent"))
