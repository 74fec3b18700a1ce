"""Reads a benchmark's annotation files. No example is ever skipped: a bad one stops the run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from groundflow.config.data import BenchmarkSettings, Layout
from groundflow.data.benchmarks import conversations, osworld_g, screenspot, screenspot_pro
from groundflow.data.benchmarks.annotation import Annotation, Origin, Reader
from groundflow.data.benchmarks.files import annotation_files
from groundflow.data.boxes import BadRecord
from groundflow.data.records import relative_image
from groundflow.data.stream import read_values
from groundflow.errors import UserError

READERS: dict[Layout, Reader] = {
    "screenspot": screenspot,
    "screenspot-pro": screenspot_pro,
    "osworld-g": osworld_g,
    "conversations": conversations,
}


def read_annotations(settings: BenchmarkSettings, images: Path) -> dict[str, Annotation]:
    """By id."""
    annotations: dict[str, Annotation] = {}
    for file in annotation_files(settings):
        for place, annotation in enumerate(_read_file(settings.layout, Origin(file, images, settings.boxes))):
            id = f"{file.stem}_{place}" if annotation.id is None else str(annotation.id)
            if annotations.setdefault(id, annotation) is not annotation:
                raise UserError(
                    f"{file} repeats the id {id!r}. Give each example its own; or, if the folder holds two versions "
                    "of the benchmark, set `path` to one file."
                )
    if not annotations:
        raise UserError(f"The benchmark {settings.path} has no examples.")
    return annotations


def _read_file(layout: Layout, origin: Origin) -> Iterator[Annotation]:
    records = _parquet_rows(origin.file) if origin.file.suffix == ".parquet" else read_values(origin.file)
    for number, record in enumerate(records):
        place = f"Record {number} of {origin.file}"
        fitting = [name for name, reader in READERS.items() if isinstance(record, dict) and reader.fits(record)]
        if layout not in fitting:
            remedy = f"They fit `layout: {fitting[0]}`." if fitting else "They fit no layout; see docs/evaluation.md."
            fields = ", ".join(list(record)[:12]) if isinstance(record, dict) else "none"
            raise UserError(f"{place} does not have the fields of `layout: {layout}`. Its fields: {fields}. {remedy}")
        try:
            for annotation in READERS[layout].read(record, origin):
                annotation.image = relative_image(annotation.image, origin.images)
                yield annotation
        except (BadRecord, msgspec.ValidationError) as error:
            raise UserError(f"{place} cannot be scored: {error}. Mend or remove it.") from None


def _parquet_rows(file: Path) -> Iterator[Any]:
    import pyarrow.parquet  # slow to import, and most benchmarks are JSON

    try:
        for batch in pyarrow.parquet.ParquetFile(file).iter_batches(batch_size=32):
            yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"Cannot read {file} as Parquet: {error}") from None
