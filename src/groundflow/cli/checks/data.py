"""A look at the start of each source, and at each benchmark's annotations. The workflow itself verifies all of them."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from groundflow.cli.checks.findings import Findings
from groundflow.config.data import BenchmarkSettings, SourceSettings
from groundflow.config.root import Config, ImportedExperiment
from groundflow.data.benchmarks.files import annotation_files, images_folder
from groundflow.data.benchmarks.read import read_annotations
from groundflow.data.boxes import BadRecord, Size, check_convention
from groundflow.data.images import open_image
from groundflow.data.layouts import to_conversation
from groundflow.data.records import parse_record
from groundflow.data.stream import WINDOW, read_batches
from groundflow.errors import UserError
from groundflow.plan.inputs.paths import made_here
from groundflow.plan.keys import require
from groundflow.report.formats import count

RECORDS_TRIED = 24


@dataclass(frozen=True)
class Glimpse:
    """Enough of a source to estimate the room that its prefeatures take."""

    records: int
    sizes: list[Size]


def check_data(config: Config, findings: Findings) -> dict[str, Glimpse]:
    glimpses = {}
    for name, source in config.sources.items():
        with findings.about(f"source {name}"):
            if made_here(config, source.path):
                findings.ok("the workflow draws it")
            else:
                glimpses[name] = _check_source(name, source, findings)
    imported = {name: each for name, each in config.experiments.items() if isinstance(each, ImportedExperiment)}
    for name, benchmark in config.benchmarks.items():
        with findings.about(f"benchmark {name}"):
            if made_here(config, benchmark.path):
                findings.ok("the workflow draws it")
            else:
                _check_benchmark(benchmark, len(imported) < len(config.experiments), findings)
    for name, experiment in imported.items():
        with findings.about(f"experiment {name}"):
            findings.ok(", ".join(f"{require(path)} is there" for path in experiment.predictions.values()))
    return glimpses


def _check_source(name: str, source: SourceSettings, findings: Findings) -> Glimpse:
    require(source.images, folder=True)
    first, records = _start_of(require(source.path))
    if not first:
        raise UserError(f"{source.path} has no records.")
    boxes, sizes, reasons = [], [], []
    for record in first:
        try:
            parsed = parse_record(msgspec.json.encode(to_conversation(record, source.boxes)), source.images)
            sizes.append(size := open_image(source.images / parsed.image).size)
            boxes += [(label.box, size) for label in parsed.labels]
        except (BadRecord, UserError) as error:
            reasons.append(str(error))
    if not sizes:
        raise UserError(f"None of its first {len(first)} records can be used. Check `path` and `images`. {reasons[0]}")
    check_convention(boxes, source.boxes, 0.5, f"source {name!r}")
    if reasons:
        findings.warn(f"{len(reasons)} of its first {len(first)} records will be rejected. {reasons[0]}")
    else:
        findings.ok(f"its first {len(first)} records and their screenshots are readable, and fit {source.boxes}")
    return Glimpse(source.expected_records or records, sizes)


def _start_of(path: Path) -> tuple[list[object], int]:
    """The first records, and about how many there are."""
    batches = read_batches(path)
    first = next(batches, [])
    if (size := path.stat().st_size) <= WINDOW:
        first += [record for batch in batches for record in batch]
    return first[:RECORDS_TRIED], round(len(first) * max(1, size / WINDOW))


def _check_benchmark(benchmark: BenchmarkSettings, needs_images: bool, findings: Findings) -> None:
    if not (images := images_folder(benchmark)):
        # Reading Parquet files means writing out their images.
        return findings.ok(count(len(annotation_files(benchmark)), "Parquet file"))
    annotations = read_annotations(benchmark, images).values()
    needed = sorted({each.image for each in annotations if needs_images or each.size is None})
    if missing := [name for name in needed if not (require(images, folder=True) / name).is_file()]:
        raise UserError(
            f"{len(missing):,} of its {len(needed):,} images are missing, such as {images / missing[0]}. "
            "Supply them, or set `images` to their folder."
        )
    findings.ok(count(len(annotations), "example") + (", and no image is missing" if needed else ""))
