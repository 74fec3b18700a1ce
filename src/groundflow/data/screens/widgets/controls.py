"""Single controls, as HTML that names them the way an accessible page would."""

from collections.abc import Callable
from html import escape

from groundflow.data.screens import vocabulary as words
from groundflow.data.screens.widgets.look import Look


def div(classes: str, *content: str, style: str = "") -> str:
    return f'<div class="{classes}" style="{style}">{"".join(content)}</div>'


def some(look: Look, make: Callable[[Look], str], least: int, most: int) -> str:
    return "".join(make(look) for _ in range(look.rng.randint(least, most)))


def glyph(look: Look, name: str) -> str:
    return look.glyph(words.icon_named([name]))


def button(look: Look, text: str = "", kind: str = "") -> str:
    kind = kind or look.rng.choices(("", "primary", "danger", "flat"), (14, 3, 0.5, 2))[0]
    picture = look.glyph() if look.chance(0.12) else ""
    text = text or look.say(words.command) + "…" * look.chance(0.08)
    if look.toolkit in ("qt", "bevelled", "windows") and look.chance(0.4) and text[0].isalpha():
        text = f"<u>{text[0]}</u>{text[1:]}"
    return f'<button class="button {kind}"{" disabled" * look.chance(0.04)}>{picture}<span>{text}</span></button>'


def shortcut(look: Look) -> str:
    return button(look, look.say(words.topic), "flat")


def answer(look: Look) -> str:
    return button(look, escape(words.listed(look.rng, "answers")) if look.chance(0.65) else "")


def icon_button(look: Look, name: str = "", kind: str = "flat") -> str:
    icon = words.icon_named([name]) or look.next_icon()
    return f'<button class="button square {kind}" aria-label="{icon.names[0]}">{look.glyph(icon)}</button>'


def tool(look: Look) -> str:
    """An icon with its word beneath."""
    icon = look.next_icon()
    return f'<button class="button flat tall">{look.glyph(icon)}<span>{look.case(icon.names[0])}</span></button>'


def link(look: Look) -> str:
    text = look.say(look.rng.choice((words.command, words.topic, words.option, words.proper_name)))
    return f'<a href="#" class="{"underlined" * look.chance(0.35)}">{text}</a>'


def tick(look: Look, kind: str = "checkbox", checked: bool | None = None) -> str:
    """A check box or a radio button, with its words."""
    state = " checked" * (look.chance(0.4) if checked is None else checked)
    text = look.say(words.option if kind == "checkbox" else look.rng.choice((words.option, words.value)))
    return f"<label class=tick><input type={kind}{state}><span>{text}</span></label>"


def switch(look: Look, name: str) -> str:
    return (
        f'<button role=switch class=switch aria-label="{name}" aria-checked={str(look.chance(0.5)).lower()}></button>'
    )


def field(look: Look, name: str = "") -> str:
    text = escape(words.value(look.rng))
    prompt = look.say(words.topic if not name else words.command)
    content = look.rng.choice((f'value="{text}"', f'placeholder="{prompt}"', "" if name else f'value="{text}"'))
    if name and look.chance(0.08):
        content = f'type=password value="{text}"'
    return f'<input class="field {"focused" * look.chance(0.12)}" aria-label="{name}" {content}>'


def search_field(look: Look) -> str:
    prompt = look.rng.choice(("Search", "Search…", "Filter", "Type to search", f"Search {words.word(look.rng)}s"))
    return div("search", glyph(look, "search"), f'<input class=field placeholder="{prompt}">')


def dropdown(look: Look, name: str = "") -> str:
    arrow = glyph(look, "expand") if look.toolkit in ("windows", "mac") or look.chance(0.2) else div("triangle")
    shown = f"<span>{escape(words.value(look.rng))}</span>{arrow}"
    return with_menu(look, f'<div role=combobox class="button dropdown" aria-label="{name}">{shown}</div>', values=True)


def stepper(look: Look, name: str) -> str:
    number = f'<input class=field style="width: 5em" aria-label="{name}" value={look.rng.randrange(200)}>'
    return div("linked", number, icon_button(look, "minus", ""), icon_button(look, "plus", ""))


def slider(look: Look, name: str) -> str:
    return f'<input type=range aria-label="{name}" value={look.rng.randrange(100)}>'


def segments(look: Look) -> str:
    count = look.rng.randint(2, 4)
    chosen = look.rng.randrange(count)
    return div(
        "linked", *(button(look, look.say(words.word), "pressed" if n == chosen else "plain") for n in range(count))
    )


def with_menu(look: Look, opener: str, *, values: bool = False, share: float = 0.3, leftward: bool = False) -> str:
    """Perhaps with its menu hanging open."""
    if not (look.open_menus and look.chance(share)):
        return opener
    look.open_menus -= 1
    return div("opener", opener, menu(look, values=values, style="translate: calc(22px - 100%)" * leftward))


def menu(look: Look, *, values: bool = False, style: str = "") -> str:
    rng, rows = look.rng, []
    pictures, keys, count = look.chance(0.25), not values and look.chance(0.5), rng.randint(3, 12)
    hovered = rng.randrange(2 * count)
    for number in range(count):
        text = escape(words.value(rng)) if values else look.say(words.command) + "…" * look.chance(0.15)
        start = look.glyph() if pictures else glyph(look, "tick") if look.chance(0.08) else "<i></i>"
        end = glyph(look, "next") if not values and look.chance(0.1) else ""
        if keys and look.chance(0.55):
            end = f"<small>{rng.choice(('Ctrl+', 'Ctrl+', 'Shift+Ctrl+', 'Alt+'))}{words.acronym(rng)[0]}</small>"
        state = f'class="row {"selected" * (number == hovered)}" aria-disabled={str(look.chance(0.05)).lower()}'
        rows.append(
            f"<div role={'option' if values else 'menuitem'} {state}>{start}<span class=grow>{text}</span>{end}</div>"
        )
        rows.append("<hr>" * (not values and number < count - 1 and look.chance(0.22)))
    return div("menu", *rows, style=style)


def heading(look: Look) -> str:
    size, capitals = look.rng.choice((1, 1, 1.1, 1.3, 1.7)), "text-transform: uppercase" * look.chance(0.12)
    return f'<h3 style="font-size: {size}em;{capitals}"><span role=option>{look.say(words.topic)}</span></h3>'


def paragraph(look: Look) -> str:
    text = " ".join(words.sentence(look.rng, look.rng.randint(4, 14)) for _ in range(look.rng.randint(1, 3)))
    return f'<p class="{"dim" * look.chance(0.3)}">{text} {link(look) if look.chance(0.3) else ""}</p>'


def emblem(look: Look, size: int) -> str:
    """A coloured picture, as applications and files have."""
    hue, shape = look.rng.randrange(360), look.rng.choice(("22%", "22%", "50%", "8%"))
    fill = f"linear-gradient(hsl({hue} 70% 60%), hsl({hue + 20} 65% 42%))"
    tile = f"color: white; background: {fill}; border-radius: {shape}"
    paint = f"--icon: {size * 0.62}px; {tile}" if look.chance(0.6) else f"--icon: {size}px; color: hsl({hue} 45% 50%)"
    return div("emblem", look.glyph(), style=f"width: {size}px; height: {size}px; {paint}")


def picture(look: Look, style: str = "") -> str:
    """Stands for a photograph, a drawing or a wallpaper."""
    rng, hue = look.rng, look.rng.randrange(360)

    def colour() -> str:
        return f"hsl({hue + rng.randint(-50, 50)} {rng.randint(15, 75)}% {rng.randint(15, 75)}%)"

    def shape() -> str:
        points = [f"{rng.randint(-20, 120)},{rng.randint(-20, 120)}" for _ in range(4)]
        outline = f'fill=none stroke="{colour()}" stroke-width={rng.uniform(0.2, 1.5):.1f}'
        paint = rng.choice((f'fill="{colour()}"', outline))
        return f'<path d="M{points[0]} {rng.choice("CL")}{" ".join(points[1:])}" {paint} opacity=.7 />'

    shapes = "".join(shape() for _ in range(rng.choice((0, 3, 8, 24))))
    paint = f"background: linear-gradient({rng.choice((0, 90, 180))}deg, {colour()}, {colour()})"
    attributes = f'viewBox="0 0 100 100" preserveAspectRatio=none style="{paint};{style}"'
    return f"<svg class=picture {attributes}>{shapes}</svg>"
