"""Where pages come from: a folder, a list of URLs, or the widget generator."""

import asyncio
import mimetypes
from contextlib import suppress
from pathlib import Path
from random import Random
from urllib.parse import quote, unquote, urlsplit

from playwright.async_api import Route

from groundflow.config.screens import ScreensSettings
from groundflow.data.screens import vocabulary
from groundflow.data.screens.folder import site_files
from groundflow.data.screens.harvest.browser import PageError, Tab
from groundflow.data.screens.widgets import assets, desktop
from groundflow.errors import UserError

# Nothing listens there: requests for it are answered from files. Browsers count such a name as secure.
ORIGIN = "http://pages.localhost/"
QUIET_SECONDS, MOST_WAITS = 0.15, 20


class Site:
    files: dict[str, Path]
    """All that its pages may load, if it is offline."""
    pages: list[str]
    """As the user knows them."""
    offline = True
    has_random_words = False
    screens_a_visit = 16
    """At most. Opening a page costs more than a screen of it."""

    def __init__(self, settings: ScreensSettings) -> None:
        self.settings = settings

    def url(self, page: str) -> str:
        return ORIGIN + quote(page)

    async def serve(self, route: Route) -> None:
        if not route.request.url.startswith(ORIGIN):
            return await route.abort()
        if not (file := self.files.get(unquote(urlsplit(route.request.url).path).lstrip("/"))):
            return await route.fulfill(status=404)
        body, kind = file.read_bytes(), mimetypes.guess_type(file)[0] or "application/octet-stream"
        # Chromium recognises UTF-8 in a file that it opens, but not in one that it is sent.
        with suppress(UnicodeDecodeError):
            body.decode()
            kind += "; charset=utf-8"
        await route.fulfill(body=body, content_type=kind)

    async def open(self, tab: Tab, page: str) -> None:
        waiting = set()
        tab.page.on("request", lambda request: waiting.add(request))
        tab.page.on("requestfinished", lambda request: waiting.discard(request))
        tab.page.on("requestfailed", lambda request: waiting.discard(request))
        response = await tab.page.goto(self.url(page), wait_until="commit")
        if response and not response.ok:
            raise PageError(f"the server answered {response.status}")
        await tab.page.wait_for_function("document.readyState === 'complete'", polling=20)
        # An application fetches its content after it has loaded. Some never stop.
        for _ in range(MOST_WAITS):
            await asyncio.sleep(QUIET_SECONDS)
            if not waiting:
                break

    async def vary(self, tab: Tab, size: tuple[float, float], rng: Random) -> None:
        """Makes the open page into a new screen."""
        await tab.set_dark(rng.random() < 0.3)
        replaced = rng.random() < self.settings.replaced_words
        variation = {
            "scroll": max(0, min(1, rng.uniform(-0.4, 1.1))),  # the top and the end hold the most controls
            "hue": rng.randrange(360) if rng.random() < 0.5 else 0,
            "words": [vocabulary.word(rng) for _ in range(600 * replaced)],
        }
        await tab.call("vary", variation)


class Urls(Site):
    offline = False

    def __init__(self, settings: ScreensSettings, urls: list[str]) -> None:
        super().__init__(settings)
        self.pages = list(dict.fromkeys(urls))

    def url(self, page: str) -> str:
        return page

    async def serve(self, route: Route) -> None:
        await route.continue_()


class Folder(Site):
    def __init__(self, settings: ScreensSettings, folder: Path) -> None:
        super().__init__(settings)
        self.files = site_files(folder)
        pages = [name for name in self.files if name.lower().endswith((".html", ".htm"))]
        self.pages = [name for name in pages if "node_modules" not in name.split("/")]
        if not self.pages:
            raise UserError(f"{folder} holds no .html file. Point `pages` at the folder of your built site.")


class Widgets(Site):
    has_random_words = True
    screens_a_visit = 32

    def __init__(self, settings: ScreensSettings) -> None:
        super().__init__(settings)
        self.files, self.pages = assets.files(), [assets.PAGE]

    async def open(self, tab: Tab, page: str) -> None:
        await tab.page.goto(self.url(page))
        await tab.page.add_style_tag(content=assets.font_faces())

    async def vary(self, tab: Tab, size: tuple[float, float], rng: Random) -> None:
        await tab.call("show", desktop.screen(rng, *size))


def site_of(settings: ScreensSettings) -> Site:
    if isinstance(settings.pages, Path):
        return Folder(settings, settings.pages)
    return Urls(settings, settings.pages) if settings.pages else Widgets(settings)
