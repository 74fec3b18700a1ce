"""A large desktop with three windows. A target covers about a thousandth of it."""

from collections.abc import Iterator
from random import Random

from groundflow.data.screens.canvas import LABELS, Canvas, Rect, Screen

SIZE = (2560, 1440)
WINDOWS = 3
WIDTH, HEIGHT = 96, 44  # of a control
TITLE, TOOLBAR, SIDEBAR = 34, 64, 116


def draw(rng: Random) -> Screen:
    canvas = Canvas(rng, SIZE, font_size=22)
    labels = iter(rng.sample(LABELS, len(LABELS)))
    column = SIZE[0] // WINDOWS
    for left in range(0, WINDOWS * column, column):
        width, height = rng.randint(560, column - 30), rng.randint(520, 1100)
        x, y = left + rng.randint(10, column - width - 10), rng.randint(10, SIZE[1] - height - 10)
        _window(canvas, (x, y, x + width, y + height), labels)
    return canvas.screen


def _window(canvas: Canvas, rect: Rect, labels: Iterator[str]) -> None:
    """Three buttons in a toolbar, three rows in a sidebar, and two buttons at the foot."""
    rng = canvas.rng
    x0, y0, x1, y1 = rect
    top, bottom = y0 + TITLE + TOOLBAR, y1 - TOOLBAR
    canvas.panel(rect, floating=True)
    canvas.title_bar((x0, y0, x1, y0 + TITLE))
    _buttons(canvas, (x0, x1), y0 + TITLE, [next(labels) for _ in range(3)])

    sidebar, left, right = rng.choice(((x0, x0 + SIDEBAR, x1), (x1 - SIDEBAR, x0, x1 - SIDEBAR)))
    step = HEIGHT + rng.randint(8, 30)
    first, selected = rng.randint(top + 10, bottom - 3 * step), rng.randrange(3)
    for row in range(3):
        x, y = sidebar + (SIDEBAR - WIDTH) // 2, first + row * step
        canvas.control((x, y, x + WIDTH, y + HEIGHT), next(labels), primary=row == selected, flat=True)

    middle = (top + bottom) // 2
    canvas.draw.rectangle((left, top, right, bottom), canvas.theme.page, canvas.theme.line)
    canvas.paragraph((left + 20, top + 20, right - 20, middle))
    rng.choice((canvas.paragraph, canvas.chart))((left + 20, middle + 20, right - 20, bottom - 20))
    _buttons(canvas, (x0, x1), bottom, [next(labels) for _ in range(2)], primary=1)


def _buttons(canvas: Canvas, sides: tuple[int, int], top: int, labels: list[str], primary: int | None = None) -> None:
    step = WIDTH + canvas.rng.randint(10, 50)
    first, y = canvas.rng.randint(sides[0] + 12, sides[1] - len(labels) * step), top + (TOOLBAR - HEIGHT) // 2
    for place, label in enumerate(labels):
        x = first + place * step
        canvas.control((x, y, x + WIDTH, y + HEIGHT), label, primary=place == primary)
