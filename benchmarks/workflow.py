"""Times the workflow through Snakemake: `python -m benchmarks.workflow [CASE ...]`. These have no baseline.

idle     a run of the demo with nothing to do (run `make demo` first)
million  a run with nothing to do, over a folder of a million files
paper    planning the paper's config, with its files in place but empty
stages   every stage on a tiny random model, at the demo's size and at ten times that; no peak is lower than
         Snakemake's own memory, which a job starts out with
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import yaml

from groundflow.cache.record import RunRecord, read_record
from groundflow.config.load import load_config
from tests.project import REPOSITORY, Project

REPEATS = 5


def _time(label: str, project: Project, *arguments: str, expected: str) -> None:
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        output = project.finish(project.start(*arguments))
        seconds.append(time.perf_counter() - start)
        assert expected in output, output
    print(f"{label}: median {statistics.median(seconds):.2f} s of {REPEATS} runs, slowest {max(seconds):.2f} s")


def _project(folder: Path, config: str) -> Project:
    project = Project(folder)
    project.configure(**yaml.safe_load((REPOSITORY / config).read_text()))
    return project


def idle(scratch: Path) -> None:
    project = _project(scratch, "config/config.yaml")
    (REPOSITORY / "store").mkdir(exist_ok=True)
    (project / "store").symlink_to(REPOSITORY / "store")
    project.run("all")  # Only links, if the demo has been made.
    _time("Nothing to do, on the demo", project, "all", expected="Nothing to be done")


def million(scratch: Path) -> None:
    project = Project(scratch)
    project.configure(sources={"large": project.add_data("large", 1000)})
    # Planning only stats them, so their contents do not matter.
    for folder in range(100):
        (images := project / f"large/images/{folder}").mkdir()
        for number in range(9990):
            (images / f"screenshot-{number:07d}.png").touch()
    project.run("all")
    _time("Nothing to do, with a million images", project, "all", expected="Nothing to be done")


def paper(scratch: Path) -> None:
    project = _project(scratch, "config/paper.yaml")
    project.configure(experiments={"paper": {"system_prompt": "Point."}})
    config = load_config(project / "my.yaml")
    for source in config.sources.values():
        (project / source.images).mkdir(parents=True)
        (project / source.path).touch()
    for benchmark in config.benchmarks.values():
        (project / benchmark.path / "annotations").mkdir(parents=True)
        (project / benchmark.path / "annotations/empty.json").touch()
    _time("Planning the paper's config", project, "--dry-run", "all", expected="rule train_model")


def stages(scratch: Path) -> None:
    from tests.tiny_models import save_tiny_backbone

    save_tiny_backbone("idefics3", model := scratch / "model")
    records: dict[str, dict[int, list[RunRecord]]] = defaultdict(lambda: defaultdict(list))
    for scale in (1, 10):
        project = Project(scratch / str(scale))
        project.configure(
            screens={"train": {"count": 130 * scale, "seed": 101}, "test": {"count": 30 * scale, "seed": 102}},
            sources={"s": {"path": "results/screens/train/screens.json", "images": "results/screens/train/images"}},
            benchmarks={"b": {"path": "results/screens/test/screens.json", "layout": "conversations"}},
            experiments={"e": {"backbone": str(model), "freeze": "all", "decoder_channels": 32}},
            prober={"model": str(model), "audit_examples": 44 * scale, "screen_labels": ["s"]},
        )
        start = time.perf_counter()
        project.run("all")
        print(f"The whole run at {scale}×: {time.perf_counter() - start:.0f} s")
        for record in sorted(map(read_record, project.entries()), key=lambda record: record.finished):
            records[record.stage][scale].append(record)
    print(f"{'stage':22}{'1×: s':>8}{'MB':>7}{'10×: s':>9}{'MB':>7}")
    for stage, by_scale in records.items():
        cells = [
            f"{sum(job.seconds for job in jobs):8.1f}{max(job.notes['peak_memory_mb'] for job in jobs):7}"
            for jobs in by_scale.values()
        ]
        print(f"{stage:22}{' '.join(cells)}")


CASES: dict[str, Callable[[Path], None]] = {case.__name__: case for case in (idle, million, paper, stages)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=list(CASES))
    for name in parser.parse_args().cases:
        with tempfile.TemporaryDirectory() as folder:
            CASES[name](Path(folder))
