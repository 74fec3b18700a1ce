"""Puts the start of each source, and all the benchmarks and predictions, through the workflow's own stages."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from groundflow.cli.checks.findings import Findings
from groundflow.config.data import BenchmarkSettings, ImportedExperiment, PredictionsSettings, SourceSettings, spelled
from groundflow.config.root import Config
from groundflow.data.benchmarks.prepare import write_examples
from groundflow.data.boxes import Size
from groundflow.data.convert import convert, index_records
from groundflow.data.files import annotation_files, images_folder, listed, training_files
from groundflow.data.finish import finish_source
from groundflow.data.imported import import_predictions
from groundflow.data.inspection import glance_at_images
from groundflow.data.jsonl import iter_jsonl
from groundflow.data.readers.rows import estimate_rows
from groundflow.data.samples import Sample
from groundflow.data.summary import Rejection, Summary, list_counts
from groundflow.data.verify import verify_images
from groundflow.errors import UserError
from groundflow.plan.inputs.paths import made_here
from groundflow.plan.keys import require
from groundflow.report.formats import count

RECORDS_TRIED = 200
FEWEST_OF_A_FILE = 20


@dataclass(frozen=True)
class SourceEstimate:
    """Enough of a source to estimate the room that its prefeatures take."""

    records: int
    sizes: list[Size]
    targets: list[int]
    """Of the same records."""


def check_data(config: Config, findings: Findings) -> dict[str, SourceEstimate]:
    def is_made_later(path: Path | list[Path] | None) -> bool:
        if later := any(made_here(config, one) for one in listed(path)):
            findings.ok("the workflow makes it")
        return later

    estimates = {}
    for name, source in config.sources.items():
        with findings.about(f"source {name}"), _scratch() as out:
            if not is_made_later(source.path):
                estimates[name] = _check_source(name, source, out, findings)
    imported = {name: each for name, each in config.experiments.items() if isinstance(each, ImportedExperiment)}
    for name, benchmark in config.benchmarks.items():
        with _scratch() as out:
            with findings.about(f"benchmark {name}"):
                if benchmark.source:
                    findings.ok(f"the holdout of source {benchmark.source}")
                elif not is_made_later(benchmark.path):
                    _check_benchmark(benchmark, config.needs_images, out, findings)
            for experiment, each in imported.items():
                with findings.about(f"experiment {experiment}"):
                    if name in each.predictions and not is_made_later(each.predictions[name].path):
                        _check_predictions(each.predictions[name], out, findings)
    return estimates


@contextmanager
def _scratch() -> Iterator[Path]:
    """A folder for the stages' files. Their progress bars are not shown."""
    with TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
        yield Path(folder)


def _check_source(name: str, source: SourceSettings, out: Path, findings: Findings) -> SourceEstimate:
    files, records, index = training_files(source.path), out / "records.jsonl", out / "records.jsonl.idx"
    expected, limit = source.expected_records, max(RECORDS_TRIED // len(files), FEWEST_OF_A_FILE)
    convert(files, source.layout, source.fields, source.boxes, out, limit)
    counts = msgspec.json.decode((out / "files.json").read_bytes())
    totals = [max(estimate_rows(file), n) if n == limit else n for file, n in zip(files, counts, strict=True)]
    if is_part := limit in counts:
        # What depends on the whole source is left to the run.
        source = source.model_copy(update={"expected_records": None, "sampling_strategy": "all", "holdout": 0})
    index_records(records, source.expected_records, name, out)
    images, points = images_folder(source) or out / "images", bool(source.point_radius)
    workers = min(os.cpu_count() or 1, 8)
    verify_images(records, index, images, source.boxes, 0, 1, workers, out / "memo", out, points, source.insist)

    def finish(settings: SourceSettings) -> None:
        try:
            finish_source(name, settings, records, index, out / "files.json", [out], out)
        except UserError as error:
            message = str(error).removesuffix(f" All are listed in {out / 'rejected.jsonl'}")
            raise UserError(message + "\nOnly the start of the source was tried." * is_part) from None

    if is_part:
        finish(source.model_copy(update={"max_rejected": 1}))
    if not is_part or _fewest_rejected(out / "rejected.jsonl", counts, totals) > source.max_rejected * sum(totals):
        finish(source)

    summary = msgspec.json.decode((out / "summary.json").read_bytes(), type=Summary)
    tried = f"its {'first ' if is_part else ''}{count(summary.records, 'record')}"
    if summary.rejected:
        findings.warn(f"{summary.rejected} of {tried} will be rejected: {list_counts(summary.reasons)}")
    else:
        findings.ok(f"{tried} can be trained on")
    if summary.dropped:
        findings.warn(f"some boxes or points of {tried} will not be trained on: {list_counts(summary.dropped)}")
    samples = list(iter_jsonl(out / "samples.jsonl", Sample))
    sizes, targets = [(each.width, each.height) for each in samples], [len(each.boxes) for each in samples]
    return SourceEstimate((expected or sum(totals)) if is_part else summary.records, sizes, targets)


def _fewest_rejected(rejected: Path, counts: list[int], totals: list[int]) -> float:
    """In the whole source: three standard errors under the estimate from `counts` of its files' `totals` records."""
    stands_for = [total / tried for tried, total in zip(counts, totals, strict=True) for _ in range(tried)]
    weights = [stands_for[one.record] for one in iter_jsonl(rejected, Rejection)]
    return max(len(weights), sum(weights) - 3 * math.sqrt(sum(weight * (weight - 1) for weight in weights)))


def _check_benchmark(benchmark: BenchmarkSettings, need_images: bool, out: Path, findings: Findings) -> None:
    if need_images and (images := images_folder(benchmark)):
        require(images, folder=True)
    summary = write_examples(benchmark, need_images, glance_at_images, out)
    findings.ok(count(summary.examples, "example") + (", and no image is missing" if need_images else ""))
    for note in summary.notes:
        findings.warn(note)


def _check_predictions(settings: PredictionsSettings, out: Path, findings: Findings) -> None:
    if not (out / "examples.jsonl").exists():
        annotation_files(settings.path)
        return findings.warn("its predictions are there, and will be checked once the benchmark has been read")
    import_predictions(settings, out / "examples.jsonl", out)
    found, examples = ((out / name).read_bytes().count(b"\n") for name in ("predictions.jsonl", "examples.jsonl"))
    say = findings.ok if found == examples else findings.warn
    return say(f"{spelled(settings.path)} has predictions for {found:,} of {count(examples, 'example')}")
