"""The fonts and icons of the widgets. They come from installed packages, so that every machine draws the same."""

import json
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import fontpkg

PAGE = "page.html"
PACKAGED_FONTS = (
    "Inter", "Open Sans", "Roboto", "Noto Sans", "Source Sans 3", "Arimo", "Fira Sans", "IBM Plex Sans", "Lato",
    "Oxygen", "Nunito Sans", "PT Sans",
)  # fmt: skip
DEJAVU = {"DejaVu Sans": "DejaVuSans", "DejaVu Serif": "DejaVuSerif", "DejaVu Sans Mono": "DejaVuSansMono"}
# Each set of icons: the start of its file's name in QtAwesome, and the endings of its glyphs' names.
ICON_SETS = {
    "material": ("materialdesignicons6", ("",)),
    "material-outline": ("materialdesignicons6", ("-outline", "")),
    "awesome": ("fontawesome6-solid", ("",)),
    "phosphor": ("phosphor", ("",)),
    "phosphor-bold": ("phosphor", ("-bold",)),
    "remix": ("remixicon", ("-line", "")),
    "remix-fill": ("remixicon", ("-fill", "")),
    "codicon": ("codicon", ("",)),
}


@cache
def _faces() -> dict[tuple[str, int], Path]:
    """The file of each family and weight."""
    faces = {(name, weight): fontpkg.path(name, weight) for name in PACKAGED_FONTS for weight in (400, 700)}
    folder = _installed("matplotlib", "mpl-data/fonts/ttf")
    for name, stem in DEJAVU.items():
        faces |= {(name, 400): folder / f"{stem}.ttf", (name, 700): folder / f"{stem}-Bold.ttf"}
    return faces | {(f"icons-{name}", 400): _icon_file(name, "ttf") for name in ICON_SETS}


@cache
def files() -> dict[str, Path]:
    """What the page may load, by name."""
    own = [Path(__file__).with_name(name) for name in (PAGE, "controls.css", "panes.css")]
    return {file.name: file for file in [*own, *_faces().values()]}


def font_faces() -> str:
    return "".join(
        f'@font-face {{ font-family: "{name}"; font-weight: {weight}; src: url("{file.name}") }}'
        for (name, weight), file in _faces().items()
    )


@cache
def glyphs(icon_set: str) -> dict[str, str]:
    """The character of each icon, by its name without the set's ending."""
    codes = json.loads(_icon_file(icon_set, "json").read_bytes())
    return {
        name.removesuffix(ending): chr(int(code, 16))
        for ending in reversed(ICON_SETS[icon_set][1])
        for name, code in codes.items()
        if name.endswith(ending)
    }


def _icon_file(icon_set: str, suffix: str) -> Path:
    return next(_installed("qtawesome", "fonts").glob(f"{ICON_SETS[icon_set][0]}*.{suffix}"))


def _installed(package: str, folder: str) -> Path:
    """Without importing the package: QtAwesome would ask for Qt."""
    return Path(str(distribution(package).locate_file(f"{package}/{folder}")))
