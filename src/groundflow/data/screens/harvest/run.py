"""Visits pages in turn until there are enough screens. Each finished visit is saved, so a killed run resumes."""

import asyncio
import shutil
from collections import Counter
from collections.abc import Iterator
from itertools import count, islice
from math import ceil
from pathlib import Path
from random import Random

import msgspec
from playwright.async_api import Browser
from tqdm import tqdm

from groundflow.cache.files import write_atomically
from groundflow.config.screens import ScreensSettings
from groundflow.data.jsonl import write_json
from groundflow.data.samples import Box
from groundflow.data.screens.harvest.browser import PageError, chromium
from groundflow.data.screens.harvest.sites import site_of
from groundflow.data.screens.harvest.visit import Screen, visit
from groundflow.errors import UserError

REASONS = ("covered", "clipped", "ambiguous", "unnamed", "disabled", "moving")


def harvest(settings: ScreensSettings, workers: int, out: Path) -> dict[str, list[tuple[str, Box]]]:
    """Fills `images/`, writes `harvest.json`, and returns each image's targets."""
    run = _Run(settings, out)
    # One tab more than cores, as a tab spends part of its time waiting.
    asyncio.run(run.gather(tabs=workers + 1))
    screens = [screen for number in sorted(run.visits) for screen in run.visits[number]][: settings.count]
    dropped = {reason: sum(screen.dropped.get(reason, 0) for screen in screens) for reason in REASONS}
    report = {
        "version": 1,
        "screens": len(screens),
        "targets": sum(len(screen.targets) for screen in screens),
        "dropped": dropped,
        "skipped": [{"page": page, "reason": reason} for page, reason in sorted(run.reasons.items())],
        "images": [
            {"image": each.image, "page": each.page, "size": each.size, "scale": each.scale} for each in screens
        ],
    }
    write_json(out / "harvest.json", report)
    print("Dropped elements:", ", ".join(f"{number} {reason}" for reason, number in dropped.items()))
    shutil.rmtree(run.saved)
    for unused in set(run.images.iterdir()) - {run.images / screen.image for screen in screens}:
        unused.unlink()
    return {screen.image: screen.targets for screen in screens}


class _Run:
    def __init__(self, settings: ScreensSettings, out: Path) -> None:
        self.settings, self.site = settings, site_of(settings)
        self.images, self.saved = out / "images", out / "visits"
        self.pages = Random(settings.seed).sample(self.site.pages, len(self.site.pages))
        # A small count is spread over all pages.
        self.screens_a_visit = max(1, min(self.site.screens_a_visit, settings.count // len(self.pages)))
        self.visits: dict[int, list[Screen]] = {}
        self.credit = Counter[str]()
        """A page's good visits less its failed ones. Below zero, it is given up."""
        self.reasons: dict[str, str] = {}

    async def gather(self, tabs: int) -> None:
        numbers = count()
        with tqdm(desc="Rendering screens", total=self.settings.count) as progress:
            async with chromium(self.settings.browser, offline=self.site.offline) as browser:
                while (missing := self.settings.count - sum(map(len, self.visits.values()))) > 0:
                    if all(self.credit[page] < 0 for page in self.pages):
                        faults = "".join(f"\n  {page}: {why}" for page, why in sorted(self.reasons.items())[:10])
                        raise UserError(f"No page gives screens. For a slow page, raise `page_seconds`.{faults}")
                    queue = islice(numbers, ceil(missing / self.screens_a_visit))
                    await asyncio.gather(*(self._work(browser, queue, progress) for _ in range(tabs)))

    async def _work(self, browser: Browser, queue: Iterator[int], progress: tqdm) -> None:
        for number in queue:
            page, file = self.pages[number % len(self.pages)], self.saved / f"{number}.json"
            if not file.exists():
                if self.credit[page] < 0:
                    continue
                try:
                    screens = await visit(browser, self.site, page, number, self.screens_a_visit, self.images)
                except PageError as error:
                    if not browser.is_connected():
                        raise UserError("Chromium stopped, perhaps for lack of memory. Run again to resume.") from None
                    progress.write(f"Skipped {page}: {error}")
                    self.credit[page] -= 1
                    self.reasons[page] = str(error)
                    continue
                write_atomically(file, msgspec.json.encode(screens))
            self.visits[number] = msgspec.json.decode(file.read_bytes(), type=list[Screen])
            self.credit[page] += 1
            progress.update(min(len(self.visits[number]), progress.total - progress.n))
