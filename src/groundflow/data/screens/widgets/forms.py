"""Groups of controls that ask for something."""

from html import escape

from groundflow.data.screens import vocabulary as words
from groundflow.data.screens.widgets import controls
from groundflow.data.screens.widgets.controls import div, some
from groundflow.data.screens.widgets.look import Look


def form(look: Look) -> str:
    """Captions beside their controls, or above them."""
    rng, cells = look.rng, []
    layout, colon = rng.choice(("beside", "beside ragged", "above")), ":" * look.chance(0.5)
    kinds = (controls.field, controls.dropdown, controls.stepper, controls.slider, controls.switch)
    for _ in range(rng.randint(2, 6)):
        name = look.say(words.topic)
        control = rng.choices(kinds, (6, 5, 1, 0.5, 0.7))[0](look, name)
        extra = rng.choice((controls.button, controls.icon_button, controls.tick))(look) if look.chance(0.18) else ""
        cells += [f"<span class=caption>{name}{colon}</span>", div("line", control, extra)]
    width = rng.choice((140, 200, 260, 360, 520))
    return div(f"form {layout}", *cells, style=f"--field: {width}px; --caption: {rng.choice((400, 400, 700))}")


def choices(look: Look) -> str:
    kind, count = look.rng.choice(("checkbox", "checkbox", "radio")), look.rng.randint(2, 5)
    chosen = look.rng.randrange(count)
    ticks = [controls.tick(look, kind, n == chosen if kind == "radio" else None) for n in range(count)]
    group = div("line wrapping" if look.chance(0.25) else "stack tight", *ticks)
    if look.chance(0.3):
        return f"<fieldset><legend>{look.say(words.topic)}</legend>{group}</fieldset>"
    return div("stack tight", controls.heading(look) * look.chance(0.6), group)


def preferences(look: Look) -> str:
    """A boxed list whose rows each hold one setting."""
    rows, explained = [], look.chance(0.4)
    for _ in range(look.rng.randint(2, 6)):
        name = look.say(look.rng.choice((words.topic, words.option)))
        text = div("grow", div("", name), f"<small>{words.sentence(look.rng, 5)}</small>" * explained)
        if look.chance(0.4):
            state = f"<small>{escape(words.value(look.rng))}</small>" * look.chance(0.5)
            rows.append(f"<div role=option class=row>{text}{state}{controls.glyph(look, 'next')}</div>")
        else:
            kind = look.rng.choice((controls.switch, controls.switch, controls.dropdown, controls.stepper, None))
            rows.append(div("row", text, kind(look, name) if kind else controls.button(look)))
    return div("stack tight", controls.heading(look) * look.chance(0.6), div("boxed ruled roomy", *rows))


def facts(look: Look) -> str:
    """Names with their values, some of which are links."""
    cells = []
    for _ in range(look.rng.randint(2, 6)):
        shown = controls.link(look) if look.chance(0.5) else f"<span role=option>{escape(words.value(look.rng))}</span>"
        cells += [f"<span class=caption>{look.say(words.topic)}</span>", div("line", shown)]
    return div("form beside ragged", *cells, style=f"--caption: {look.rng.choice((400, 700))}")


def actions(look: Look) -> str:
    kinds = [some(look, controls.button, 1, 4), some(look, controls.link, 1, 4), controls.segments(look)]
    kinds += [div("linked", some(look, lambda look: controls.icon_button(look, kind=""), 2, 5))]
    content = look.rng.choices(kinds, (5, 2, 1, 2))[0]
    return div("line wrapping", content, style=f"justify-content: {look.rng.choice(('start', 'start', 'end'))}")


def answers(look: Look) -> str:
    """The buttons at the foot of a dialog."""
    last = controls.button(look, escape(words.listed(look.rng, "answers")), "primary") * look.chance(0.4)
    start = look.rng.choice(("", "", "", controls.answer(look), controls.tick(look), controls.link(look)))
    return div("line foot", start, div("grow"), some(look, controls.answer, 1, 3), last)


def keypad(look: Look) -> str:
    rng = look.rng
    signs = [
        *"0123456789",
        *rng.sample([*"+−×÷=%.()#*", *"ABCDEFMπ", "Del", "Enter", "Esc", "Tab"], rng.choice((2, 6, 10))),
    ]
    days = [str(day) for day in range(1, rng.randint(29, 32))]
    keys, columns = rng.choice(
        ((signs, rng.randint(3, 5)), (signs[::-1], 4), (days, 7), (days[: rng.randint(4, 9)], 9))
    )
    kind = rng.choice(("plain", "plain", "flat"))
    buttons = (f'<button class="button square {kind}">{key}</button>' for key in keys)
    return div("keypad", *buttons, style=f"grid-template-columns: repeat({columns}, {rng.randint(34, 64)}px)")
