"""Whole windows, put together from bars and panes."""

from html import escape

from groundflow.data.screens import vocabulary as words
from groundflow.data.screens.widgets import controls, forms, lists
from groundflow.data.screens.widgets.controls import div, icon_button, some
from groundflow.data.screens.widgets.look import Look

# How often each is a part of a pane.
SECTIONS = {
    forms.form: 6, forms.choices: 5, forms.preferences: 3, forms.actions: 5, forms.facts: 2, forms.keypad: 0.7,
    lists.listing: 2.5, lists.table: 2.5, lists.tiles: 1.3, lists.tabs: 1.5, controls.paragraph: 4, controls.heading: 1,
}  # fmt: skip
SECTION_HEIGHT, COLUMN_WIDTH = 170, 390  # roughly, in pixels


def application(look: Look, width: float, height: float) -> str:
    header = look.toolkit.startswith("gtk") and look.chance(0.7)
    bars = [_header_bar(look, width) if header else _title_bar(look)]
    if not header:
        bars += [_menu_bar(look)] * look.chance(0.7) + [_toolbar(look, width) for _ in range(look.rng.randint(0, 2))]
    foot = look.rng.choice(("", "", _status_bar(look), forms.answers(look)))
    return "".join([*bars, _body(look, width, height - 40 * len(bars)), foot])


def browser(look: Look, width: float, height: float) -> str:
    rng = look.rng
    pages = some(look, lambda look: f"<div role=tab class=tab>{look.glyph()}{look.say(words.topic)}</div>", 0, 2)
    current = f'<div role=tab class="tab current">{look.say(words.topic)}{icon_button(look, "close")}</div>'
    address = f"{words.word(rng)}.example/{words.word(rng)}"
    return "".join([
        div("bar tabs folders", pages, current, icon_button(look, "plus")),
        div(
            "bar",
            *(icon_button(look, name) for name in ("back", "forward", "reload", "home")[: rng.randint(3, 4)]),
            f'<input class="field grow" aria-label="Address" value="{address}">',
            some(look, icon_button, 1, 3),
            controls.with_menu(look, icon_button(look, rng.choice(("menu", "more"))), leftward=True),
        ),
        div("bar", some(look, controls.shortcut, 2, 6)) * look.chance(0.4),
        site(look, width, height - 100),
    ])  # fmt: skip


def site(frame: Look, width: float, height: float) -> str:
    look = Look(frame.rng, frame.rng.choice(("web", "web", "web", "material")))
    look.open_menus = frame.open_menus
    links = some(look, lambda look: f'<a href="#" class="button flat">{look.say(words.topic)}</a>', 0, int(width / 190))
    end = look.rng.choice((controls.search_field, controls.button, controls.dropdown))(look)
    end += controls.with_menu(look, some(look, icon_button, 1, 2), leftward=True)
    brand = f"<h3>{escape(words.proper_name(look.rng))}</h3>"
    top = div(f"bar masthead {look.rng.choice(('deep', 'deep', 'bright', 'view'))}", brand, links, div("grow"), end)
    return look.wrap("column grow", top + _body(look, width, height - 60))


def assistant(look: Look, width: float, height: float) -> str:
    """A step of a wizard, or a screen to sign in on: few controls and much room."""
    parts = [controls.heading(look), div("grow"), some(look, controls.answer, 0, 2)]
    banner = div(f"bar masthead {look.rng.choice(('deep', 'bright', 'view'))}", *parts[:: look.rng.choice((1, 1, -1))])
    if look.chance(0.5):
        return banner + _body(look, width, height - 120) + forms.answers(look)
    middle = div(
        "stack", controls.heading(look), _sections(look, look.rng.randint(1, 2)), style="width: min(90%, 34em)"
    )
    return banner * look.chance(0.5) + div("centre grow", middle) + forms.answers(look)


def dialog(look: Look) -> str:
    if look.chance(0.35):
        message = div("stack grow", controls.heading(look), controls.paragraph(look))
        content = div("line", controls.emblem(look, 44) * look.chance(0.6), message)
    else:
        content = lists.tabs(look) * look.chance(0.3) + _sections(look, look.rng.randint(1, 2))
    if look.toolkit.startswith("gtk") and look.chance(0.4):
        title = div("grow title", look.say(words.command))
        top = div("bar header", controls.answer(look), title, controls.button(look, kind="primary"))
        return top + div("pane stack", content)
    return _title_bar(look, resizable=False) * look.chance(0.8) + div("pane stack", content) + forms.answers(look)


def _body(look: Look, width: float, height: float) -> str:
    side = lists.sidebar(look) if width > 560 and look.chance(0.5) else ""
    width -= 220 * bool(side)
    main = look.rng.choices((_columns, _cards, _document, _files), (6, 2, 2, 1.5))[0](look, width, height)
    parts = [side, div("column grow", lists.tabs(look) * look.chance(0.22), main)]
    return div("body grow", *(parts[::-1] if look.chance(0.12) else parts))


def _sections(look: Look, count: int) -> str:
    return "".join(make(look) for make in look.rng.choices(list(SECTIONS), list(SECTIONS.values()), k=count))


def _columns(look: Look, width: float, height: float) -> str:
    most = max(1, round(height / SECTION_HEIGHT))
    count = look.rng.randint(1, max(1, min(2, int(width / COLUMN_WIDTH))))
    columns = [div("stack grow", _sections(look, look.rng.randint((most + 1) // 2, most + 1))) for _ in range(count)]
    margin = look.rng.choice((0, 0, width * 0.15)) if count == 1 and width > 600 else 0
    return div("pane columns grow", *columns, style=f"margin: 0 {margin}px")


def _cards(look: Look, width: float, height: float) -> str:
    columns = max(1, int(width / COLUMN_WIDTH))
    cards = [
        div("card stack", controls.heading(look), _sections(look, 1)) for _ in range(columns * look.rng.randint(1, 3))
    ]
    return div("pane cards grow", *cards, style=f"grid-template-columns: repeat({columns}, minmax(0, 1fr))")


def _document(look: Look, width: float, height: float) -> str:
    if look.chance(0.5):
        corner = f"{look.rng.choice(('top', 'bottom'))}: 12px; {look.rng.choice(('left', 'right'))}: 12px"
        floating = div("linked floating", some(look, lambda look: icon_button(look, kind=""), 2, 5), style=corner)
        return div("canvas grow", controls.picture(look), floating * look.chance(0.6))
    font = look.rng.choice(("DejaVu Serif", "DejaVu Sans Mono", look.font))
    return div("pane stack view grow", some(look, controls.paragraph, 0, 7), style=f"font-family: '{font}'")


def _files(look: Look, width: float, height: float) -> str:
    return div("pane view grow", look.rng.choice((lists.table, lists.tiles, lists.listing, lists.tree))(look))


def _window_buttons(look: Look, resizable: bool) -> str:
    names = ("minimize", "maximize", "close") if resizable else ("close",)
    if look.toolkit == "mac":
        lights = (f'<button class="light {name}" aria-label={name}></button>' for name in (names[-1], *names[:-1]))
        return div("line lights", *lights)
    return div("line window-buttons", *(icon_button(look, name) for name in names))


def _title_bar(look: Look, resizable: bool = True) -> str:
    parts = [div("grow title", look.say(words.topic)), _window_buttons(look, resizable)]
    paint = look.rng.choice(("", "", "", "deep", "bright")) if look.toolkit != "mac" else ""
    return div(f"bar titled {paint}", *(parts[::-1] if look.toolkit == "mac" else parts))


def _header_bar(look: Look, width: float) -> str:
    kind = "flat" if look.toolkit == "gtk-flat" else ""

    def item(look: Look) -> str:
        return icon_button(look, kind=kind) if look.chance(0.75) else controls.answer(look)

    middle = controls.segments(look) if width > 640 and look.chance(0.25) else look.say(words.topic)
    menu = controls.with_menu(
        look, icon_button(look, look.rng.choice(("menu", "menu", "more")), kind), share=0.8, leftward=True
    )
    start, end = some(look, item, 0, 3), some(look, item, 0, 2)
    return div("bar header", start, div("grow title", middle), end, menu, _window_buttons(look, look.chance(0.35)))


def _menu_bar(look: Look) -> str:
    menus = words.table("words")["menus"]
    names = dict.fromkeys([*menus[: look.rng.randint(0, 3)], *look.rng.sample(menus, 3), look.say(words.word), "Help"])
    return div("bar menus", *(controls.with_menu(look, f"<div role=menuitem class=row>{name}</div>") for name in names))


def _toolbar(look: Look, width: float) -> str:
    if look.chance(0.2):
        return div("bar", some(look, controls.tool, 3, max(3, int(width / 110))))
    kinds = (icon_button, lambda look: "<hr>", controls.dropdown, controls.button, controls.search_field)
    count = look.rng.randint(3, max(3, int(width / 65)))
    return div("bar tools", *(make(look) for make in look.rng.choices(kinds, (14, 2, 1, 1.5, 0.3), k=count)))


def _status_bar(look: Look) -> str:
    end = look.rng.choice((controls.link, controls.dropdown, icon_button))(look)
    return div("bar status", words.sentence(look.rng, 3), div("grow"), words.quantity(look.rng), end)
