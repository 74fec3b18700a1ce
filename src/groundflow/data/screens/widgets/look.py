"""How one application looks: its toolkit, colours, font and icons."""

from collections.abc import Callable
from html import escape
from random import Random
from typing import NamedTuple

from groundflow.data.screens import vocabulary
from groundflow.data.screens.widgets import assets


class Toolkit(NamedTuple):
    """The ranges of its sizes, in pixels."""

    font: tuple[float, float]
    height: tuple[int, int]
    radius: tuple[int, int]
    weight: int


# Each is a class of controls.css.
TOOLKITS = {
    "gtk-raised": Toolkit((13, 15.5), (28, 36), (3, 6), 4),
    "gtk-flat": Toolkit((13, 15.5), (30, 36), (5, 9), 4),
    "qt": Toolkit((12, 14.5), (22, 30), (2, 4), 3),
    "windows": Toolkit((12, 14.5), (23, 32), (0, 4), 2),
    "bevelled": Toolkit((11, 13.5), (21, 27), (0, 0), 1),
    "mac": Toolkit((12, 14), (21, 28), (5, 7), 2),
    "web": Toolkit((13, 17), (30, 40), (0, 7), 4),
    "material": Toolkit((13, 16), (32, 40), (3, 20), 1),
}


class Look:
    def __init__(self, rng: Random, toolkit: str | None = None) -> None:
        self.rng = rng
        self.toolkit = toolkit or rng.choices(list(TOOLKITS), [each.weight for each in TOOLKITS.values()])[0]
        sizes = TOOLKITS[self.toolkit]
        self.font_size, self.height = round(rng.uniform(*sizes.font), 1), rng.randint(*sizes.height)
        self.radius, self.dark = rng.randint(*sizes.radius), rng.random() < 0.22
        self.font = rng.choice((*assets.PACKAGED_FONTS, "DejaVu Sans", "Noto Sans"))
        self.icon_set, self.coloured_icons = rng.choice(list(assets.ICON_SETS)), rng.random() < 0.2
        self.hue = rng.randint(200, 222) if rng.random() < 0.6 else rng.randrange(360)
        self.case: Callable[[str], str] = rng.choice((vocabulary.title_case, vocabulary.sentence_case))
        self.open_menus = 0
        """How many more menus may be drawn open."""
        self._unused_icons: list[vocabulary.Icon] = []

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def say(self, kind: Callable[[Random], str]) -> str:
        """A label, as HTML."""
        return escape(self.case(kind(self.rng)))

    def wrap(self, classes: str, content: str, style: str = "") -> str:
        rng, tint = self.rng, f"{self.rng.choice((self.hue, 40, 220))} {self.rng.choice((0, 0, 4, 10, 18))}%"
        if self.dark:
            level = rng.randint(11, 24)
            levels = {"window": level, "view": level - rng.randint(2, 7), "bar": level + rng.randint(-5, 6)}
            levels |= {"face": level + 9, "line": level + rng.choice((-9, 16)), "text": rng.randint(84, 100)}
        else:
            level = rng.randint(78, 86) if self.toolkit == "bevelled" else rng.randint(90, 99)
            levels = {"window": level, "view": 100, "bar": level - rng.randint(0, 9)}
            levels |= {
                "face": rng.randint(level - 3, 100),
                "line": level - rng.randint(13, 28),
                "text": rng.randint(0, 24),
            }
        values = {name: f"hsl({tint} {lightness}%)" for name, lightness in levels.items()} | {
            "accent": f"hsl({self.hue} {rng.randint(55, 90)}% {rng.randint(36, 52)}%)",
            "link": f"hsl({self.hue} 85% {70 if self.dark else 35}%)",
            "deep": f"hsl({self.hue} {rng.choice((0, 8, 30, 60))}% {rng.randint(8, 30)}%)",
            "height": f"{self.height}px",
            "row": f"{self.height + rng.randint(-5, 6)}px",
            "radius": f"{self.radius}px",
            "gap": f"{rng.randint(5, 14)}px",
            "icon": f"{rng.choice((15, 16, 16, 18, 20, 22))}px",
        }
        variables = "".join(f"--{name}: {value};" for name, value in values.items())
        font = f"font: {self.font_size}px '{self.font}', 'DejaVu Sans';"
        return f'<div class="look {self.toolkit} {classes}" style="{variables}{font}{style}">{content}</div>'

    def glyph(self, icon: vocabulary.Icon | None = None) -> str:
        """Without an icon, any picture of the set, for decoration."""
        icon_set = self.icon_set
        if icon and not any(name in assets.glyphs(icon_set) for name in icon.glyphs):
            icon_set = "material"
        glyphs = assets.glyphs(icon_set)
        if icon:
            name = next(name for name in icon.glyphs if name in glyphs)
        else:
            glyphs = assets.glyphs(icon_set := "material")
            name = self.rng.choice(list(glyphs))
        colour = f"color: hsl({self.rng.randrange(360)} 60% 48%)" if self.coloured_icons else ""
        return f'<i aria-hidden=true style="font-family: icons-{icon_set};{colour}">{glyphs[name]}</i>'

    def next_icon(self) -> vocabulary.Icon:
        """One that this application has not shown yet. The table lists the commonest first, and they come sooner."""
        if not self._unused_icons:
            ranked = list(enumerate(vocabulary.icons()[3:]))  # the window's own buttons are left to its title bar
            self._unused_icons = [
                icon for _, icon in sorted(ranked, key=lambda each: -self.rng.random() * (each[0] + 25))
            ]
        return self._unused_icons.pop()
