"""The size of a full report, and the time to write and to open it, on busy 4K screenshots.

By default there are five experiments on one benchmark. For a large sweep:
python -m benchmarks.report --experiments 100 --benchmarks 6 --examples 1581
"""

import argparse
import shutil
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from groundflow.report.inputs import Results
from groundflow.report.page import write_report
from tests.evaluated import at_random, configure, evaluate, write_benchmark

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


def sweep(folder: Path, experiments: int, seeds: int, benchmarks: int, examples: int) -> Results:
    """The benchmarks are copies of one, which shortens the set-up. The report reads each for itself."""
    settings = write_benchmark(folder / "data", examples, SCREENSHOTS, (3840, 2160))
    grid = {"lora_rank": list(range(1, experiments // seeds + 1)), "seed": list(range(seeds))}
    config = configure(model={"backbone": "m", "sweep": grid})
    runs = {name: at_random(0.3 + 0.5 * n / experiments, n) for n, name in enumerate(config["experiments"])}
    one = evaluate(folder, settings, runs, config=config)
    names = [f"bench {number}" for number in range(benchmarks)]
    evaluations = [replace(each, benchmark=name) for name in names for each in one.evaluations]
    return replace(one, benchmarks=dict.fromkeys(names, one.benchmarks["bench"]), evaluations=evaluations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=5, help="runs in all")
    parser.add_argument("--seeds", type=int, default=1, help="runs in each group")
    parser.add_argument("--benchmarks", type=int, default=1)
    parser.add_argument("--examples", type=int, default=4000)
    parser.add_argument("--keep", type=Path, help="copy the page here")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        results = sweep(folder, arguments.experiments, arguments.seeds, arguments.benchmarks, arguments.examples)
        start = time.perf_counter()
        write_report(results, folder, workers=2)
        written, page = time.perf_counter() - start, folder / "report.html"
        print(f"{page.stat().st_size / 1e6:.1f} MB, written in {written:.0f} s, opens in {seconds_to_open(page):.2f} s")
        if arguments.keep:
            shutil.copy(page, arguments.keep)


if __name__ == "__main__":
    main()
