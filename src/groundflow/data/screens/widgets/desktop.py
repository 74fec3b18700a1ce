"""A whole screen: a wallpaper, panels, windows, and whatever is open on top of them."""

from random import Random

from groundflow.data.screens import vocabulary as words
from groundflow.data.screens.widgets import controls, lists, windows
from groundflow.data.screens.widgets.controls import div, some
from groundflow.data.screens.widgets.look import Look

CONTENTS = {windows.application: 6, windows.browser: 2, windows.assistant: 2, windows.site: 0.6}


def screen(rng: Random, width: float, height: float) -> str:
    """HTML for the body of page.html. The size is in CSS pixels."""
    look = Look(rng)
    look.open_menus = int(look.chance(0.5))
    scene = rng.choices((_maximized, _windows, _launcher), (9, 9, 1))[0]
    layers = [scene(look, width, height - 40)]
    if look.open_menus and look.chance(0.3):
        place = f"left: {rng.uniform(0, width - 260):.0f}px; top: {rng.uniform(40, height / 2):.0f}px"
        layers.append(look.wrap("", controls.menu(look, style=place)))
    elif scene is not _launcher and look.chance(0.22):
        layers.append(_dialog(look, width))
    shell = Look(rng, look.toolkit)
    shell.dark, shell.coloured_icons = look.chance(0.7), False
    top, bottom = rng.choices(((True, False), (False, True), (True, True), (False, False)), (4, 2, 1, 3))[0]
    return div("screen", _top_panel(shell) * top, div("workspace grow", *layers), _task_bar(shell) * bottom)


def _content(look: Look, width: float, height: float) -> str:
    return look.rng.choices(list(CONTENTS), list(CONTENTS.values()))[0](look, width, height)


def _maximized(look: Look, width: float, height: float) -> str:
    return look.wrap("window", _content(look, width, height), "inset: 0")


def _windows(look: Look, width: float, height: float) -> str:
    rng, layers = look.rng, [controls.picture(look)]
    if look.chance(0.3):
        layers.append(look.wrap("on-wallpaper shortcuts", lists.tiles(look, 1, 5)))
    for each in [Look(rng, look.toolkit)] * look.chance(0.25) + [look]:
        across, down = rng.uniform(min(400, width * 0.9), width * 0.97), rng.uniform(0.5, 0.97) * height
        place = f"left: {rng.uniform(0, width - across):.0f}px; top: {rng.uniform(0, height - down):.0f}px"
        content = _content(each, across, down) if across > 640 else windows.application(each, across, down)
        layers.append(each.wrap("window floating", content, f"{place}; width: {across:.0f}px; height: {down:.0f}px"))
    return "".join(layers)


def _launcher(look: Look, width: float, height: float) -> str:
    look.dark = True
    content = controls.search_field(look) + lists.tiles(look, 6, 24)
    return controls.picture(look, "filter: brightness(0.5)") + look.wrap("on-wallpaper launcher", content)


def _dialog(look: Look, width: float) -> str:
    rng = look.rng
    across, shift = min(rng.randint(360, 760), width * 0.94), rng.choice((0, 0, rng.randint(-150, 150)))
    size = f"width: {across:.0f}px; margin-left: {shift}px"
    shade = f"background: rgb(0 0 0 / {rng.choice((0, 0, 0.2, 0.35, 0.5))})"
    return div("backdrop centre", look.wrap("window floating dialog", windows.dialog(look), size), style=shade)


def _tray(look: Look) -> str:
    names = look.rng.sample(
        ("wifi", "volume", "battery", "power", "bell", "bluetooth", "keyboard"), look.rng.randint(1, 4)
    )
    return "".join(controls.icon_button(look, name) for name in names)


def _top_panel(look: Look) -> str:
    start = some(look, controls.shortcut, 1, 3)
    time = f"<span>{words.clock(look.rng)}</span>"
    return look.wrap("bar panel", start + div("grow title", time) + _tray(look))


def _task_bar(look: Look) -> str:
    def launcher(look: Look) -> str:
        return controls.icon_button(look) if look.chance(0.6) else controls.button(look, look.say(words.topic))

    start = controls.icon_button(look, "apps") + some(look, launcher, 1, 6)
    return look.wrap("bar panel tasks", f"{start}{div('grow')}{_tray(look)}<span>{words.clock(look.rng)}</span>")
