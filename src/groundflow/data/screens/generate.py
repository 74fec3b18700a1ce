"""Writes a set of screens as a user's data would arrive: raw JSON and a folder of images."""

from collections.abc import Callable
from pathlib import Path
from random import Random

from tqdm import tqdm

from groundflow.config.screens import ScreensSettings
from groundflow.data.jsonl import write_json, write_jsonl
from groundflow.data.layouts import conversation
from groundflow.data.samples import Box
from groundflow.data.screens import app, desktop
from groundflow.data.screens.canvas import Screen
from groundflow.errors import UserError

STYLES: dict[str, Callable[[Random], Screen]] = {"app": app.draw, "desktop": desktop.draw}
Screens = dict[str, list[tuple[str, Box]]]
"""Each image's instructions, with their boxes from 0 to 1."""


def generate_screens(settings: ScreensSettings, out: Path, workers: int = 1) -> None:
    """Rendered screens resume from what an earlier call left in `out`."""
    (out / "images").mkdir(exist_ok=True)
    screens = _render(settings, workers, out) if settings.rendered else _draw(settings, out)
    swapped = _swap_labels(list(screens.values()), settings.swapped_labels, Random(settings.seed))
    write_jsonl(out / "swapped.jsonl", ({"record": record, "turn": 2 * target + 1} for record, target in swapped))
    write_json(out / "screens.json", [conversation(name, targets, "xyxy-unit") for name, targets in screens.items()])


def _render(settings: ScreensSettings, workers: int, out: Path) -> Screens:
    try:
        from groundflow.data.screens.harvest.run import harvest
    except ModuleNotFoundError as error:
        raise UserError(
            f"`pages` and `style: widgets` need the package {error.name}. "
            'In groundflow\'s folder, run: pip install ".[harvest]"'
        ) from None
    return harvest(settings, workers, out)


def _draw(settings: ScreensSettings, out: Path) -> Screens:
    screens: Screens = {}
    for number in tqdm(range(settings.count), "Drawing screens"):
        # A generator for each screen, so that a larger count only adds screens.
        rng = Random(f"{settings.seed} {number}")
        screen = STYLES[settings.style](rng)
        name, (width, height) = f"{number:05d}.png", screen.image.size
        screen.image.save(out / "images" / name)
        screens[name] = [
            (instruction, (x0 / width, y0 / height, x1 / width, y1 / height))
            for instruction, (x0, y0, x1, y1) in rng.sample(screen.targets, len(screen.targets))
        ]
    return screens


def _swap_labels(screens: list[list[tuple[str, Box]]], share: float, rng: Random) -> list[tuple[int, int]]:
    """Exchanges the instructions of pairs of targets on one screen, and returns each one's screen and place."""
    pairs = [(record, first) for record, targets in enumerate(screens) for first in range(0, len(targets) - 1, 2)]
    wanted = round(share * sum(map(len, screens)) / 2)
    swapped = []
    for record, first in sorted(rng.sample(pairs, min(wanted, len(pairs)))):
        (one, its_box), (other, other_box) = screens[record][first : first + 2]
        screens[record][first : first + 2] = [(other, its_box), (one, other_box)]
        swapped += [(record, first), (record, first + 1)]
    return swapped
