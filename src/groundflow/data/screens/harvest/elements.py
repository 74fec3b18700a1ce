"""What elements.js finds on a screen. Boxes are in CSS pixels."""

from typing import Literal

import msgspec

from groundflow.data.samples import Box

Role = Literal[
    "button", "link", "tab", "menu item", "item", "checkbox", "radio", "switch", "dropdown", "field", "slider"
]


class Phrase(msgspec.Struct, frozen=True):
    text: str
    box: Box
    legible: bool


class Element(msgspec.Struct, frozen=True):
    role: Role
    box: Box
    text: str = ""
    """Its own words, or those of its label."""
    value: str = ""
    """What a field or a dropdown shows."""
    accessible_name: str = ""
    """Given only where it shows no words."""
    glyphs: list[str] = []
    """What the page's code calls its icon."""
    checked: bool = False
    fault: Literal["covered", "clipped", "disabled", "moving"] | None = None
    visible: bool = True
    """In part, at least. Then it can be mistaken for another, even if it is no target itself."""
    context: list[int] = []
    """The numbers of the phrases in its row, card or group."""


class Survey(msgspec.Struct, frozen=True):
    size: tuple[int, int]
    elements: list[Element]
    phrases: list[Phrase]
