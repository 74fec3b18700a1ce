"""One visit to a page, which gives several screens."""

import asyncio
from collections import Counter
from io import BytesIO
from pathlib import Path
from random import Random

import msgspec
from PIL import Image
from playwright.async_api import Browser, Error

from groundflow.cache.files import write_atomically
from groundflow.data.samples import Box
from groundflow.data.screens.harvest.browser import PageError, Tab, new_tab
from groundflow.data.screens.harvest.elements import Survey
from groundflow.data.screens.harvest.labels import label
from groundflow.data.screens.harvest.sites import Site

ATTEMPTS = 3  # for each screen: one may have no target, or move while it is taken


class Screen(msgspec.Struct, frozen=True):
    image: str
    page: str
    size: tuple[int, int]
    scale: float
    targets: list[tuple[str, Box]]
    dropped: dict[str, int]


async def visit(browser: Browser, site: Site, page: str, number: int, count: int, images: Path) -> list[Screen]:
    """Up to `count` screens, and at least one."""
    settings, screens = site.settings, list[Screen]()
    rng, dropped = Random(f"{settings.seed} visit {number}"), Counter[str]()
    try:
        async with new_tab(browser, site.serve, rng.getrandbits(31)) as tab:
            async with asyncio.timeout(settings.page_seconds):
                await tab.set_display(settings.viewports[0], 1)
                await site.open(tab, page)
            for _ in range(ATTEMPTS * count):
                size, scale = rng.choice(settings.viewports), rng.choice(settings.scales)
                async with asyncio.timeout(settings.page_seconds):
                    await tab.set_display(size, scale)
                    await site.vary(tab, (size[0] / scale, size[1] / scale), rng)
                    survey, png = await _still_picture(tab)
                targets, dropped = label(survey, settings.wordings, rng, invent=site.has_random_words)
                if targets:
                    name = f"{number:05d}-{len(screens):02d}.png"
                    write_atomically(images / name, png)
                    size = Image.open(BytesIO(png)).size
                    screens.append(Screen(name, page, size, scale, targets[: settings.targets], dropped))
                if len(screens) == count:
                    break
    except TimeoutError:
        raise PageError(f"no answer within {settings.page_seconds:g} seconds") from None
    except msgspec.DecodeError:
        raise PageError("its scripts replace functions that harvesting needs") from None
    except Error as error:
        raise PageError(error.message.splitlines()[0].split(": ", 1)[-1]) from None
    if not screens:
        why = ", ".join(f"{count} {reason}" for reason, count in sorted(dropped.items()))
        raise PageError(f"nothing to click ({why})" if why else "nothing to click")
    return screens


async def _still_picture(tab: Tab) -> tuple[Survey, bytes]:
    """A screenshot, and the elements that were in the same place before it and after it."""
    before = await tab.call("survey")
    png = await tab.screenshot()
    first, last = (msgspec.json.decode(text, type=Survey) for text in (before, await tab.call("survey")))
    still = {(element.box, element.text, element.fault) for element in first.elements}
    elements = [
        each if (each.box, each.text, each.fault) in still else msgspec.structs.replace(each, fault="moving")
        for each in last.elements
    ]
    return msgspec.structs.replace(last, elements=elements), png
