"""Verification's records a second on few images, and the memory that a large Parquet source takes.

`python -m benchmarks.verify` verifies a million records. `--parquet 10` instead converts 10 GB of embedded images, and
needs twice that of temporary disk. Times are CPU seconds of one core.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

os.environ.setdefault("TQDM_DISABLE", "1")

from groundflow.config.data import Fields, SourceSettings
from groundflow.data.convert import convert, index_records
from groundflow.data.finish import finish_source
from groundflow.data.layouts import conversation
from groundflow.data.screens import app
from groundflow.data.verify import verify_images

IMAGES = 20
IMAGE_BYTES = 500_000
GROUP_ROWS = 2000
CONVERT = """
import re, sys
from pathlib import Path
from groundflow.config.data import Fields
from groundflow.data.convert import convert
convert([Path(sys.argv[1])], None, Fields(), None, Path(sys.argv[1]).parent)
print(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def verification(folder: Path, records: int, targets: int) -> dict:
    rng, raw, images = Random(0), folder / "raw.jsonl", folder / "images"
    images.mkdir()
    for number in range(IMAGES):
        app.draw(Random(number)).image.save(images / f"{number}.png")
    with raw.open("w") as file:
        for number in range(records):
            corners = [(rng.uniform(0, 0.8), rng.uniform(0, 0.9)) for _ in range(targets)]
            boxes = [[round(value, 4) for value in (x, y, x + 0.15, y + 0.05)] for x, y in corners]
            marks = [(f"open item {place} of list {number}", box) for place, box in enumerate(boxes)]
            print(json.dumps(conversation(f"{number % IMAGES}.png", marks, "xyxy-unit")), file=file)
    lines, index = folder / "records.jsonl", folder / "records.jsonl.idx"
    convert([raw], None, Fields(), None, folder)
    index_records(lines, records, "mine", folder)
    start = time.process_time()
    verify_images(lines, index, images, None, 0, 1, 1, folder / "memo", folder)
    finish_source("mine", SourceSettings(path=raw), lines, index, folder / "files.json", [folder], folder)
    seconds = time.process_time() - start
    assert json.loads((folder / "summary.json").read_bytes())["sampled_targets"] == records * targets
    return {"case": "verify", "records": records, "targets": targets, "records_a_second": round(records / seconds)}


def parquet_memory(folder: Path, gigabytes: float) -> dict:
    """Row groups of 1 GB. Conversion runs in a process of its own, as writing them takes much more memory."""
    import pyarrow.parquet

    def group(rows: int) -> pyarrow.Table:
        row = {"instruction": "open", "bbox": [0.1, 0.1, 0.2, 0.2]}
        images = ({"bytes": os.urandom(IMAGE_BYTES), "path": "a.png"} for _ in range(rows))
        return pyarrow.Table.from_pylist([row | {"image": image} for image in images])

    path, rows = folder / "source.parquet", round(gigabytes * 1e9 / IMAGE_BYTES)
    with pyarrow.parquet.ParquetWriter(path, group(1).schema, write_batch_size=100) as writer:
        for start in range(0, rows, GROUP_ROWS):
            writer.write_table(group(min(GROUP_ROWS, rows - start)))
    peak = subprocess.run([sys.executable, "-c", CONVERT, path], check=True, capture_output=True).stdout
    assert len(list((folder / "images").iterdir())) == rows
    return {"case": "parquet", "gigabytes": path.stat().st_size / 1e9, "peak_megabytes": int(peak) // 1000}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--targets", type=int, default=1, help="a record")
    parser.add_argument("--parquet", type=float, metavar="GB")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if args.parquet:
            print(json.dumps(parquet_memory(Path(scratch), args.parquet)))
        else:
            print(json.dumps(verification(Path(scratch), args.records, args.targets)))
