"""Conversion, indexing and the count check, against the standard library's incremental decoder and encoder.

`python -m benchmarks.convert` takes seconds. `--paper` uses six files with the paper's 1,255,208 records, and needs
about 8 GB of temporary disk. Times are CPU seconds of one core.
"""

import argparse
import json
import re
import resource
import textwrap
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from groundflow.config.data import Fields
from groundflow.data.convert import convert, index_records
from groundflow.data.jsonl import IndexedJsonl
from groundflow.data.layouts import conversation

PAPER = {
    "uground": 756_451,
    "guienv": 262_445,
    "guiact": 42_545,
    "amex": 101_537,
    "androidcontrol": 39_701,
    "wave_ui": 52_529,
}
WORDS = ("open", "the", "settings", "menu", "click", "search", "button", "close", "window", "profile", "next", "page")
BETWEEN_RECORDS = re.compile(r"[\s,\[]*")


def write_corpus(path: Path, records: int, indent: int | None) -> None:
    """A JSON array as `json.dump` writes it, with 1 to 14 targets a record."""
    rng = Random(records)

    def target() -> tuple[str, list[float]]:
        x, y = rng.uniform(0, 0.8), rng.uniform(0, 0.9)
        box = [round(value, 4) for value in (x, y, x + rng.uniform(0.01, 0.2), y + rng.uniform(0.01, 0.1))]
        return " ".join(rng.choices(WORDS, k=rng.randint(3, 14))) + " 设置" * (rng.random() < 0.05), box

    # Encoding every record afresh would take longer than the benchmark.
    shapes = [conversation("NAME", [target() for _ in range(rng.randint(1, 14))], "xyxy-unit") for _ in range(2000)]
    texts = [textwrap.indent(json.dumps(shape, indent=indent), " " * (indent or 0)) for shape in shapes]
    with path.open("w") as file:
        for number in range(records):
            file.write(("," if number else "[") + ("\n" if indent else " "))
            file.write(rng.choice(texts).replace("NAME", f"{path.stem}/{number:08d}.png", 1))
        file.write("]")


def baseline(raw: Path, out: Path) -> None:
    decoder, encoder = json.JSONDecoder(), json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
    with raw.open(encoding="utf-8") as source, out.open("w", encoding="utf-8") as lines:
        buffer, start = "", 0
        while chunk := source.read(1 << 20):
            buffer, start = buffer[start:] + chunk, 0
            try:
                while True:
                    record, start = decoder.raw_decode(buffer, BETWEEN_RECORDS.match(buffer, start).end())
                    lines.write(encoder.encode(record) + "\n")
            except json.JSONDecodeError:
                continue


def ours(raw: Path, records: int, out: Path) -> None:
    convert([raw], None, Fields(), None, out)
    index_records(out / "records.jsonl", records, raw.stem, out)


def cpu_seconds(work: Callable[[], None], output: Path) -> float:
    """The better of two runs: the kernel's time to find pages for the output varies severalfold."""
    seconds = []
    for _ in range(2):
        output.unlink(missing_ok=True)
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return min(seconds)


def compare(case: str, counts: dict[str, int], indent: int | None) -> dict:
    groundflow_seconds = baseline_seconds = size = 0.0
    for name, records in counts.items():
        with TemporaryDirectory() as temporary:
            folder = Path(temporary)
            write_corpus(raw := folder / f"{name}.json", records, indent)
            size += raw.stat().st_size
            groundflow_seconds += cpu_seconds(partial(ours, raw, records, folder), folder / "records.jsonl")
            baseline_seconds += cpu_seconds(
                partial(baseline, raw, folder / "baseline.jsonl"), folder / "baseline.jsonl"
            )
            with (folder / "baseline.jsonl").open("rb") as theirs, (folder / "records.jsonl").open("rb") as mine:
                assert all(a == b or json.loads(a) == json.loads(b) for a, b in zip(theirs, mine, strict=True))
            last = IndexedJsonl(folder / "records.jsonl", dict)[records - 1]
            assert last["image"] == f"{name}/{records - 1:08d}.png"
    return {
        "case": case,
        "ratio": baseline_seconds / groundflow_seconds,
        "groundflow_seconds": groundflow_seconds,
        "baseline_seconds": baseline_seconds,
        "records": sum(counts.values()),
        "megabytes": size / 1e6,
    }


def run(device: str, counts: dict[str, int] | None = None) -> list[dict]:
    counts = counts or {"corpus": 100_000}
    return [compare("convert", counts, indent=2), compare("convert-unindented", counts, indent=None)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paper", action="store_true")
    for result in run("cpu", PAPER if parser.parse_args().paper else None):
        print(json.dumps(result))
    # Resident memory bounds the heap, and this process has also generated the files and run the baseline.
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")
