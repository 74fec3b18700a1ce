"""Lists, trees, tables and grids of things."""

from collections.abc import Callable
from html import escape

from groundflow.data.screens import vocabulary as words
from groundflow.data.screens.widgets import controls
from groundflow.data.screens.widgets.controls import div, some
from groundflow.data.screens.widgets.look import Look


def _namer(look: Look) -> Callable[[], str]:
    """The things of one list are of one kind."""
    kind = look.rng.choice((words.proper_name, words.code, words.identifier, words.value, None, None))
    return lambda: escape(kind(look.rng)) if kind else look.say(words.topic)


def _row(role: str, selected: bool, *content: str, style: str = "") -> str:
    return f'<div role={role} class="row {"selected" * selected}" style="{style}">{"".join(content)}</div>'


def sidebar(look: Look) -> str:
    rng, rows = look.rng, []
    pictures, count = look.chance(0.55), rng.randint(4, 14)
    chosen = rng.randrange(count)
    for number in range(count):
        if look.chance(0.12):
            rows.append(rng.choice(("<hr>", f"<small class=row>{look.say(words.topic)}</small>")))
        badge = f"<small>{rng.randrange(1, 99)}</small>" * look.chance(0.1)
        text = f"<span class=grow>{look.say(words.topic)}</span>"
        rows.append(_row("option", number == chosen, look.glyph() if pictures else "", text, badge))
    content = tree(look) if look.chance(0.22) else "".join(rows)
    classes = f"sidebar {rng.choice(('', '', 'view', 'deep'))} {rng.choice(('', 'pills', 'roomy', 'pills roomy'))}"
    return div(
        classes, controls.search_field(look) * look.chance(0.2), content, style=f"width: {rng.randint(12, 18)}em"
    )


def tree(look: Look) -> str:
    rows, depth, name, picture = [], 0, _namer(look), controls.glyph(look, "folder") * look.chance(0.6)
    for number in range(look.rng.randint(4, 14)):
        opens = depth < 3 and look.chance(0.35)
        arrow = controls.glyph(look, "expand" if opens else "next") if opens or look.chance(0.4) else "<i></i>"
        indent = f"padding-left: {4 + 16 * depth}px"
        rows.append(_row("treeitem", number == 2, arrow, picture, f"<span>{name()}</span>", style=indent))
        depth = depth + 1 if opens else look.rng.randint(max(depth - 1, 0), depth)
    return div("tree", *rows)


def listing(look: Look) -> str:
    rng, name, rows = look.rng, _namer(look), []
    detailed, start, end = look.chance(0.4), rng.randrange(3), rng.randrange(3)
    action = rng.choice((controls.button(look), controls.icon_button(look)))
    for _ in range(rng.randint(3, 9)):
        text = div("grow", div("strong" * detailed, name()), f"<small>{words.sentence(rng, 4)}</small>" * detailed)
        picture = ("", look.glyph(), controls.emblem(look, 32 if detailed else 20))[start]
        rows.append(_row("option", look.chance(0.1), picture, text, ("", words.quantity(rng), action)[end]))
    return div(f"boxed {rng.choice(('', 'ruled'))} {'roomy' * detailed}", *rows)


def table(look: Look) -> str:
    rng, name = look.rng, _namer(look)
    columns = rng.choices((words.quantity, words.quantity, words.value, words.proper_name), k=rng.randint(1, 3))
    titles = "".join(f"<th><span role=button>{look.say(words.word)}</span>" for _ in range(len(columns) + 1))
    # Either whole rows are chosen, or they hold controls.
    whole, picture = look.chance(0.55), look.glyph() * look.chance(0.4)
    box = "<input type=checkbox aria-label=Select> " * (not whole and look.chance(0.3))
    action = "" if whole else rng.choice(("", controls.button(look), some(look, controls.icon_button, 1, 2)))
    rows = []
    for _ in range(rng.randint(3, 10)):
        first = f"<span>{name()}</span>" if whole else f'<a href="#">{name()}</a>'
        cells = "".join(f"<td>{escape(column(rng))}" for column in columns)
        state = f'aria-selected=false class="{"selected" * look.chance(0.12)}"' * whole
        rows.append(f"<tr {state}><td>{div('line', box, picture, first)}{cells}<td>{div('line', action)}")
    kind = rng.choice(("", "striped", "lined", "lined celled"))
    return div("boxed", f'<table class="{kind}"><tr>{titles}<th>{"".join(rows)}</table>')


def tiles(look: Look, least: int = 4, most: int = 14) -> str:
    """Large icons with their names, as in a launcher or a file manager."""
    size, name = look.rng.choice((32, 48, 48, 64, 80)), _namer(look)
    beside = look.chance(0.25)

    def tile(look: Look) -> str:
        text = div("", div("strong" * beside, name()), f"<small>{look.say(words.option)}</small>" * beside)
        emblem = controls.emblem(look, min(size, 48) if beside else size)
        return f'<div role=option class="tile {"selected" * look.chance(0.05)}">{emblem}{text}</div>'

    width = 250 if beside else size + look.rng.randint(50, 90)
    return div(f"tiles {'beside' * beside}", some(look, tile, least, most), style=f"--tile: {width}px")


def tabs(look: Look) -> str:
    count, pictures = look.rng.randint(2, 6), look.chance(0.2)
    chosen = look.rng.randrange(count)
    each = (
        f'<div role=tab class="tab {"current" * (n == chosen)}">{look.glyph() * pictures}{look.say(words.topic)}</div>'
        for n in range(count)
    )
    return div(f"tabs {look.rng.choice(('underlined', 'folders', 'folders', 'pills'))}", *each)
