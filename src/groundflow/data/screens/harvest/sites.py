"""Where pages come from: a folder, a list of URLs, or the widget generator."""

import asyncio
import mimetypes
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path, PurePosixPath
from random import Random
from urllib.parse import quote, unquote, urlsplit

from playwright.async_api import Route

from groundflow.config.screens import ScreensSettings
from groundflow.data.screens import vocabulary
from groundflow.data.screens.harvest.browser import PageError, Tab
from groundflow.data.screens.widgets import assets, desktop
from groundflow.errors import UserError

# Nothing listens there: requests for it are answered from files. Browsers count such a name as secure.
ORIGIN = "http://pages.localhost/"
QUIET_SECONDS, MOST_WAITS = 0.15, 20


class Site(ABC):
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

    @abstractmethod
    async def serve(self, route: Route) -> None: ...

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
        if not folder.is_dir():
            raise UserError(f"`pages` must be a folder of HTML, or a list of URLs. There is no folder {folder}.")
        self.folder = folder
        files = [file.relative_to(folder) for file in folder.rglob("*") if file.suffix.lower() in (".html", ".htm")]
        self.pages = sorted(file.as_posix() for file in files if not _is_private(file) and (folder / file).is_file())
        if not self.pages:
            raise UserError(f"{folder} holds no .html file. Point `pages` at the folder of your built site.")

    async def serve(self, route: Route) -> None:
        path = _path(route)
        await _answer(route, self.folder / path if path and not _is_hidden(path) else None)


class Widgets(Site):
    has_random_words = True
    screens_a_visit = 32

    def __init__(self, settings: ScreensSettings) -> None:
        super().__init__(settings)
        self.pages = [assets.PAGE]

    async def serve(self, route: Route) -> None:
        await _answer(route, assets.files().get(str(_path(route))))

    async def open(self, tab: Tab, page: str) -> None:
        await tab.page.goto(self.url(page))
        await tab.page.add_style_tag(content=assets.font_faces())

    async def vary(self, tab: Tab, size: tuple[float, float], rng: Random) -> None:
        await tab.call("show", desktop.screen(rng, *size))


def site_of(settings: ScreensSettings) -> Site:
    if isinstance(settings.pages, Path):
        return Folder(settings, settings.pages)
    return Urls(settings, settings.pages) if settings.pages else Widgets(settings)


def _path(route: Route) -> PurePosixPath | None:
    """Within the site. None for any other address."""
    if not route.request.url.startswith(ORIGIN):
        return None
    return PurePosixPath(unquote(urlsplit(route.request.url).path).lstrip("/"))


def _is_hidden(path: Path | PurePosixPath) -> bool:
    """Also true of a path that leads out by `..`."""
    return any(part.startswith(".") for part in path.parts)


def _is_private(page: Path) -> bool:
    return _is_hidden(page) or "node_modules" in page.parts


async def _answer(route: Route, file: Path | None) -> None:
    if file is None:
        return await route.abort()
    try:
        body = file.read_bytes()
    except (OSError, ValueError):
        return await route.fulfill(status=404)
    kind = mimetypes.guess_type(file)[0] or "application/octet-stream"
    # Chromium recognises UTF-8 in a file that it opens, but not in one that it is sent.
    with suppress(UnicodeDecodeError):
        body.decode()
        kind += "; charset=utf-8"
    await route.fulfill(body=body, content_type=kind)
