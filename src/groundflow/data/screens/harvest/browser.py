"""A headless Chromium that only looks: it opens one page, and lets it go nowhere."""

import shutil
from base64 import b64decode
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playwright.async_api import Browser, CDPSession, Error, Page, Request, Route, async_playwright

from groundflow.errors import UserError

PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "chrome")
FLAGS = (
    "--disable-gpu",
    "--disable-partial-raster",  # or a screen's pixels depend on the one before it
    "--enable-blink-features=ComputedAccessibilityInfo",  # gives scripts the names of the accessibility tree
)
# Routes see only HTTP. These also stop sockets, early connections and WebRTC.
OFFLINE_FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # its name in Playwright's own build
)
SCRIPTS = [Path(__file__).with_name(name) for name in ("guard.js", "sight.js", "elements.js", "vary.js")]


class PageError(Exception):
    """Why a page is skipped."""


@asynccontextmanager
async def chromium(program: str | None, *, offline: bool) -> AsyncIterator[Browser]:
    found = next(filter(None, map(shutil.which, [str(Path(program).expanduser())] if program else PROGRAMS)), None)
    if program and not found:
        raise UserError(f"There is no program {program}. Correct `browser`, or remove it to use the one on the PATH.")
    async with async_playwright() as playwright:
        try:
            browser = await playwright.chromium.launch(
                executable_path=found, args=FLAGS + OFFLINE_FLAGS if offline else FLAGS
            )
        except Error as error:
            raise UserError(
                "Cannot start Chromium. Run `playwright install chromium`, or name an installed one in `browser`. "
                f"The error was: {error.message.splitlines()[0]}"
            ) from None
        yield browser


@dataclass(frozen=True)
class Tab:
    page: Page
    devtools: CDPSession

    async def set_display(self, size: tuple[int, int], scale: float) -> None:
        width, height = (round(side / scale) for side in size)
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        await self.devtools.send("Emulation.setDeviceMetricsOverride", metrics)

    async def set_dark(self, dark: bool) -> None:
        """By the page's own dark theme, or Chromium's where it has none."""
        await self.page.emulate_media(color_scheme="dark" if dark else "light")
        await self.devtools.send("Emulation.setAutoDarkModeOverride", {"enabled": dark})

    async def call(self, function: str, argument: Any = None) -> Any:
        """A function of the scripts beside this file."""
        return await self.page.evaluate(f"argument => groundflow.{function}(argument)", argument)

    async def screenshot(self) -> bytes:
        return b64decode((await self.devtools.send("Page.captureScreenshot", {"optimizeForSpeed": True}))["data"])


@asynccontextmanager
async def new_tab(browser: Browser, serve: Callable[[Route], Awaitable[None]], seed: int) -> AsyncIterator[Tab]:
    """With no cookies or storage from any other. `serve` answers the requests that are allowed."""
    context = await browser.new_context(
        no_viewport=True,
        service_workers="block",
        accept_downloads=False,
        reduced_motion="reduce",
        bypass_csp=True,
        locale="en-US",
        timezone_id="UTC",
    )
    opened = False

    def allowed(request: Request) -> bool:
        nonlocal opened
        if request.method not in ("GET", "HEAD"):
            return False
        if not request.is_navigation_request():
            return True
        if not opened:
            opened = True
            return True
        try:
            return request.frame.parent_frame is not None and request.frame.url in ("", "about:blank")
        except Error:  # a pop-up has no frame yet
            return False

    try:
        context.set_default_timeout(0)  # the caller sets the limit
        # Any other reason to abort would replace the page with an error page.
        await context.route("**/*", lambda route: serve(route) if allowed(route.request) else route.abort("aborted"))
        scripts = "\n".join(script.read_text(encoding="utf-8") for script in SCRIPTS)
        await context.add_init_script(f"{{ const SEED = {seed}, groundflow = window.groundflow = {{}};\n{scripts}}}")
        page = await context.new_page()
        yield Tab(page, await context.new_cdp_session(page))
    finally:
        await context.close()
