"""One application window on one SmolVLM tile: a toolbar, a sidebar, and an open dialog or menu."""

from collections.abc import Iterator
from random import Random

from groundflow.data.screens.canvas import LABELS, Canvas, Rect, Screen

SIDE = 512
TITLE, TOOLBAR, SIDEBAR = 44, 80, 140
WIDTH, HEIGHT = 116, 60  # of a control: about two tokens by one


def draw(rng: Random) -> Screen:
    canvas = Canvas(rng, (SIDE, SIDE), font_size=28)
    labels = iter(rng.sample(LABELS, len(LABELS)))
    canvas.title_bar((0, 0, SIDE, TITLE))
    toolbar, top, bottom = rng.choice(((TITLE, TITLE + TOOLBAR, SIDE), (SIDE - TOOLBAR, TITLE, SIDE - TOOLBAR)))
    sidebar, left, right = rng.choice(((0, SIDEBAR, SIDE), (SIDE - SIDEBAR, 0, SIDE - SIDEBAR)))
    _toolbar(canvas, toolbar, labels)
    _sidebar(canvas, (sidebar, top, sidebar + SIDEBAR, bottom), labels)
    middle = (top + bottom) // 2
    canvas.paragraph((left + 20, top + 20, right - 20, middle))
    rng.choice((canvas.paragraph, canvas.chart))((left + 20, middle + 20, right - 20, bottom - 20))
    rng.choice((_dialog, _menu))(canvas, (left + 10, top + 10, right - 10, bottom - 10), labels)
    return canvas.screen


def _toolbar(canvas: Canvas, top: int, labels: Iterator[str]) -> None:
    canvas.panel((0, top, SIDE, top + TOOLBAR))
    y = top + (TOOLBAR - HEIGHT) // 2
    for x in range(canvas.rng.randint(4, 12), SIDE - WIDTH, WIDTH + 10):
        canvas.control((x, y, x + WIDTH, y + HEIGHT), next(labels))


def _sidebar(canvas: Canvas, rect: Rect, labels: Iterator[str]) -> None:
    canvas.panel(rect)
    x0, y0, x1, _ = rect
    rows = canvas.rng.randint(4, 5)
    _list(canvas, (x0 + 8, x1 - 8), y0 + canvas.rng.randint(6, 36), rows, labels)


def _menu(canvas: Canvas, area: Rect, labels: Iterator[str]) -> None:
    rows = canvas.rng.randint(2, 3)
    x0, y0, x1, _ = _float(canvas, area, SIDEBAR + 10, rows * (HEIGHT + 8) + 12)
    _list(canvas, (x0 + 8, x1 - 8), y0 + 8, rows, labels)


def _dialog(canvas: Canvas, area: Rect, labels: Iterator[str]) -> None:
    x0, y0, x1, y1 = _float(canvas, area, 2 * WIDTH + 64, canvas.rng.randint(170, 220))
    canvas.title_bar((x0, y0, x1, y0 + 26))
    y = y1 - HEIGHT - 14
    canvas.paragraph((x0 + 20, y0 + 44, x1 - 20, y - 8))
    canvas.control((x0 + 20, y, x0 + 20 + WIDTH, y + HEIGHT), next(labels))
    canvas.control((x1 - 20 - WIDTH, y, x1 - 20, y + HEIGHT), next(labels), primary=True)


def _list(canvas: Canvas, sides: tuple[int, int], top: int, rows: int, labels: Iterator[str]) -> None:
    selected = canvas.rng.randrange(rows)
    for row in range(rows):
        y = top + row * (HEIGHT + 8)
        canvas.control((sides[0], y, sides[1], y + HEIGHT + 4), next(labels), primary=row == selected, flat=True)


def _float(canvas: Canvas, area: Rect, width: int, height: int) -> Rect:
    """Draws a panel of this size somewhere in the area."""
    x, y = canvas.rng.randint(area[0], area[2] - width), canvas.rng.randint(area[1], area[3] - height)
    canvas.panel(rect := (x, y, x + width, y + height), floating=True)
    return rect
