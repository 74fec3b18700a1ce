"""The size of a full report, and the time to write and to open it: five experiments on busy 4K screenshots."""

import argparse
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from groundflow.report.page import write_report
from tests.evaluated import evaluate, write_benchmark

# More than fit in the page, so more would change only the time to set this up.
SCREENSHOTS = 600
TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def seconds_to_open(page: Path) -> float:
    """Until the page, with its gallery, has been painted."""
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.evaluate(TWO_FRAMES)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=4000)
    parser.add_argument("--keep", type=Path, help="copy the page here")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        settings = write_benchmark(folder / "data", arguments.examples, SCREENSHOTS, (3840, 2160))
        experiments = {f"model {rank}": lambda n, rank=rank: hash((n, rank)) % (rank + 2) > 0 for rank in range(5)}
        results = evaluate(folder, settings, experiments)
        start = time.perf_counter()
        write_report(results, folder, workers=2)
        written, page = time.perf_counter() - start, folder / "report.html"
        print(f"{page.stat().st_size / 1e6:.1f} MB, written in {written:.0f} s, opens in {seconds_to_open(page):.2f} s")
        if arguments.keep:
            shutil.copy(page, arguments.keep)


if __name__ == "__main__":
    main()
