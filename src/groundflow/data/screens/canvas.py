"""The pieces that screens are drawn from."""

from dataclasses import dataclass
from functools import cache
from random import Random

from PIL import Image, ImageDraw, ImageFont

Rect = tuple[int, int, int, int]

LABELS = (
    "Save", "Open", "Print", "Share", "Copy", "Paste", "Undo", "Delete", "Search", "Help", "Close", "Export",
    "Home", "Music", "Photos", "Mail", "Login", "Zoom", "Filter", "Reply", "Cancel", "Play", "Edit", "Tools",
)  # fmt: skip
ACCENTS = ("#2563eb", "#0f766e", "#7c3aed", "#c2410c", "#be185d", "#15803d")


@dataclass(frozen=True)
class Theme:
    page: str
    panel: str
    control: str
    line: str
    text: str


THEMES = (
    Theme(page="#ffffff", panel="#eceff3", control="#ffffff", line="#c3c9d2", text="#14181f"),
    Theme(page="#fdfbf7", panel="#efe9df", control="#fffefb", line="#cfc6b6", text="#241f17"),
    Theme(page="#17191d", panel="#25282e", control="#363b44", line="#4d535e", text="#f4f6f8"),
    Theme(page="#0f172a", panel="#1e293b", control="#2e3c52", line="#475569", text="#f1f5f9"),
)


@dataclass(frozen=True)
class Screen:
    image: Image.Image
    targets: list[tuple[str, Rect]]
    """Each instruction, and its box in pixels."""


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """The font that Pillow ships, so that screens are the same on every machine."""
    return ImageFont.load_default(size)


class Canvas:
    """A screen in a random theme. Only `control` writes words, so no decoration can be taken for a target."""

    def __init__(self, rng: Random, size: tuple[int, int], font_size: int) -> None:
        self.rng, self.font_size = rng, font_size
        self.theme, self.accent = rng.choice(THEMES), rng.choice(ACCENTS)
        self.screen = Screen(Image.new("RGB", size, self.theme.page), [])
        self.draw = ImageDraw.Draw(self.screen.image)

    def control(self, rect: Rect, label: str, *, primary: bool = False, flat: bool = False) -> None:
        """A target: a button, or if `flat` a row of a list."""
        x0, y0, x1, y1 = rect
        if primary or not flat:
            fill, outline = (self.accent, self.accent) if primary else (self.theme.control, self.theme.line)
            self.draw.rounded_rectangle((x0, y0, x1 - 1, y1 - 1), (y1 - y0) // 6, fill, outline)
        else:
            self.draw.line((x0, y1, x1, y1), self.theme.line)
        colour = "white" if primary else self.theme.text
        self.draw.text(((x0 + x1) / 2, (y0 + y1) / 2), label, colour, font(self.font_size), anchor="mm")
        self.screen.targets.append((f"Click {label}", rect))

    def panel(self, rect: Rect, *, floating: bool = False) -> None:
        x0, y0, x1, y1 = rect
        if floating:
            self.draw.rounded_rectangle((x0 + 3, y0 + 4, x1 + 3, y1 + 4), 8, self.theme.line)
        self.draw.rounded_rectangle(rect, 8 if floating else 0, self.theme.panel, self.theme.line)

    def title_bar(self, rect: Rect) -> None:
        x0, y0, x1, y1 = rect
        middle, radius = (y0 + y1) // 2, max((y1 - y0) // 6, 3)
        self.draw.rectangle(rect, self.rng.choice((self.accent, self.theme.line)))
        left = self.rng.choice((x0 + 3 * radius, x1 - 9 * radius))
        for place, colour in enumerate(("#ff5f57", "#febc2e", "#28c840")):
            self.draw.circle((left + 3 * radius * place, middle), radius, colour)
        centre, half = (x0 + x1) // 2, (x1 - x0) // 6
        self.draw.rounded_rectangle(
            (centre - half, middle - radius, centre + half, middle + radius), radius, self.theme.panel
        )

    def paragraph(self, rect: Rect) -> None:
        """Bars that stand for running text."""
        x0, y0, x1, y1 = rect
        for y in range(y0, y1 - 6, 18):
            self.draw.rounded_rectangle((x0, y, x0 + (x1 - x0) * self.rng.uniform(0.55, 1), y + 6), 3, self.theme.line)

    def chart(self, rect: Rect) -> None:
        x0, y0, x1, y1 = rect
        for x in range(x0, x1 - 16, 26):
            self.draw.rectangle((x, y1 - (y1 - y0) * self.rng.uniform(0.15, 1), x + 16, y1), self.accent)
        self.draw.line((x0, y1, x1, y1), self.theme.line)
