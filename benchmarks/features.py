"""Times features as users call them, at a usual size and at ten times that: `python -m benchmarks.features [CASE ...]`.

Models are tiny and random, so the times are those of the work around a model.

sources  20,000 rows on 200 screenshots, as JSONL, CSV and Parquet, with a holdout
sweep    six runs that refine one model
serving  100 instructions on 20 screenshots, from the command line and through a server
"""

import argparse
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas

from groundflow.data.jsonl import write_jsonl
from tests.project import Project, draw_screen
from tests.tiny_models import save_tiny_backbone

# Each yields what to time, in order, and prepares the next between yields.
Steps = Iterator[tuple[str, Callable[[], object]]]
GROUNDFLOW = [sys.executable, "-m", "groundflow"]


def _rows(project: Project, count: int, screenshots: int) -> list[dict]:
    for number in range(screenshots):
        draw_screen(project / f"images/{number}.png", number)
    return [
        {"image": f"{number * screenshots // count}.png", "instruction": f"open {number}", "bbox": [20, 14, 40, 28]}
        for number in range(count)
    ]


def _train(project: Project) -> None:
    save_tiny_backbone("idefics3", project / "tiny")
    project.configure(
        sources={"s": project.add_data("s", 8)},
        experiments={"e": {"backbone": "tiny", "freeze": "all", "decoder_channels": 32}},
    )
    project.run("results/models/e")


def sources(project: Project, scale: int) -> Steps:
    table = pandas.DataFrame(_rows(project, 20_000 * scale, 200 * scale))
    table.to_json(project / "rows.jsonl", orient="records", lines=True)
    table.to_csv(project / "rows.csv", index=False)
    table.to_parquet(project / "rows.parquet")
    for name in ("jsonl", "csv", "parquet"):
        source = {"path": f"rows.{name}", "images": "images", "boxes": "xyxy-pixels", "holdout": 0.05}
        project.configure(sources={name: source}, benchmarks={f"held-{name}": {"source": name}})
        yield f"snakemake data, {name}", partial(project.run, "data")
    yield "groundflow doctor", partial(project.groundflow, "doctor")


def sweep(project: Project, scale: int) -> Steps:
    _train(project)
    thresholds = [number / 100 for number in range(1, 1 + 6 * scale)]
    project.configure(
        benchmarks={"b": project.add_benchmark("b", 50)},
        experiments={"careful": {"refine": "e", "sweep": {"abstain_below": thresholds}}},
    )
    yield "snakemake all, a sweep", partial(project.run, "all")
    yield "the same, with nothing to do", partial(project.run, "all")
    for command in ("status", "verify", "gc"):
        yield f"groundflow {command}", partial(project.groundflow, command)


def serving(project: Project, scale: int) -> Steps:
    _train(project)
    write_jsonl(questions := project / "images/rows.jsonl", _rows(project, 100 * scale, 20 * scale))
    model = project / "results/models/e"
    command = [*GROUNDFLOW, "predict", model, "--jsonl", questions]
    yield "groundflow predict --jsonl", partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    with subprocess.Popen([*GROUNDFLOW, "serve", model, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            project.configure(
                benchmarks={"b": {"path": "images/rows.jsonl", "images": "images", "boxes": "xyxy-pixels"}},
                experiments={"served": {"endpoint": f"{url}/v1", "model": "e"}},
            )
            yield "scoring groundflow serve", partial(project.run, "results/eval/served/b/metrics.json")
        finally:
            server.terminate()


CASES = {case.__name__: case for case in (sources, sweep, serving)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=list(CASES))
    for case in parser.parse_args().cases:
        seconds = defaultdict(list)
        for scale in (1, 10):
            with TemporaryDirectory() as folder:
                for label, step in CASES[case](Project(Path(folder)), scale):
                    start = time.perf_counter()
                    step()
                    seconds[label].append(time.perf_counter() - start)
        for label, (usual, large) in seconds.items():
            print(f"{label:32}{usual:7.1f} s at 1×{large:7.1f} s at 10×", flush=True)
