"""Screens a second, Chromium's start included: of the widgets, and of a folder of pages."""

import argparse
import json
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from groundflow.config.screens import ScreensSettings
from groundflow.data.screens.generate import generate_screens
from groundflow.data.screens.widgets import assets, desktop


def write_site(folder: Path, pages: int) -> Path:
    """Widgets as a user's pages would be: each a file, with its styles and fonts beside it."""
    for name, file in assets.files().items():
        if name != assets.PAGE:
            (folder / name).write_bytes(file.read_bytes())
    head = f"{assets.files()[assets.PAGE].read_text()}<style>{assets.font_faces()}</style>"
    for number in range(pages):
        (folder / f"{number}.html").write_text(head + desktop.screen(Random(number), 1024, 768), encoding="utf-8")
    return folder


def busy_seconds() -> float:
    """The whole machine's CPU time, because Chromium's processes are not counted as this one's children."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def measure(workers: int, **settings: Any) -> str:
    with TemporaryDirectory() as out:
        started, busy = time.perf_counter(), busy_seconds()
        generate_screens(ScreensSettings(seed=1, **settings), Path(out), workers)
        seconds, busy = time.perf_counter() - started, busy_seconds() - busy
        report = json.loads((Path(out) / "harvest.json").read_bytes())
    screens = report["screens"]
    return (
        f"{screens / seconds:.1f} screens a second, "
        f"{busy / screens:.2f} CPU seconds and {report['targets'] / screens:.0f} targets a screen"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--pages", type=Path, help="a folder of HTML; by default 20 generated pages")
    arguments = parser.parse_args()
    print("widgets:", measure(arguments.workers, count=arguments.count, style="widgets"))
    with TemporaryDirectory() as folder:
        pages = arguments.pages or write_site(Path(folder), 20)
        print("pages:", measure(arguments.workers, count=arguments.count, pages=pages))


if __name__ == "__main__":
    main()
