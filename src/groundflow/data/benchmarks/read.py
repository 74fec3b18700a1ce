"""Reads a benchmark's annotation files. No example is ever skipped: a bad one stops the run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from groundflow.config.data import BenchmarkSettings, Convention, spelled
from groundflow.data.advice import list_fields
from groundflow.data.boxes import DEFAULT_CONVENTION, BadRecord, Size
from groundflow.data.examples import Target
from groundflow.data.fields import ABSENT, Row, reach
from groundflow.data.files import log_other_places, scored_files
from groundflow.data.layouts.entry import Entry, Mark
from groundflow.data.layouts.published import crossed, table_rows
from groundflow.data.layouts.reading import Reading
from groundflow.data.limits import check_instruction
from groundflow.data.names import normal_name
from groundflow.data.records import finite_box, parse_record, record_of
from groundflow.errors import UserError

PUBLISHED = ("screenspot", "screenspot-pro", "osworld-g")
NO_VALUE = "(none)"


@dataclass
class Annotation:
    """An example, before its image is opened."""

    file: Path
    image: str
    size: Size | None
    instruction: str
    values: Sequence[float] | None
    """A box or a point, in `convention`."""
    shape: Target | None
    convention: Convention
    groups: dict[str, list[str]]


@dataclass
class Annotations:
    by_id: dict[str, Annotation] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)
    """The boxes that are no example, by reason."""


def read_annotations(settings: BenchmarkSettings, images: Path) -> Annotations:
    """Embedded images are written into `images`."""
    reading, found = Reading(settings.layout, settings.fields, images, is_benchmark=True), Annotations()
    stems: set[str] = set()
    log_other_places(settings.path)
    for file, batches in reading.files(scored_files(settings.path), settings.breakdowns):
        stem, first = f"{file.parent.name}/{file.name}" if file.stem in stems else file.stem, len(found.by_id)
        for number, row in enumerate(chain.from_iterable(batches)):
            stems.add(file.stem)
            if not reading.layout_of(row):
                raise UserError(f"Cannot read record {number} of {file}. {reading.misfit(row)}")
            try:
                for id, annotation in _read_row(row, file, reading, settings, found.dropped):
                    id = f"{stem}_{len(found.by_id) - first}" if id is None else id
                    check_instruction(annotation.instruction, f"The instruction of record {number} of {file}")
                    if found.by_id.setdefault(id, annotation) is not annotation:
                        raise UserError(
                            f"{file} repeats the id {id!r}. Give each example its own; or, if the folder holds two "
                            "versions of the benchmark, set `path` to one file."
                        )
            except BadRecord as error:
                raise UserError(f"Record {number} of {file} cannot be scored: {error}. Correct or remove it.") from None
    if not found.by_id:
        raise UserError(f"The benchmark {spelled(settings.path)} has no examples. Check its `path`.")
    for name in settings.breakdowns:
        if all(one.groups[name] == [NO_VALUE] for one in found.by_id.values()):
            raise UserError(
                f"`breakdowns` names `{name}`, which no example has. Choose a field of the records. {list_fields(row)}"
            )
    return found


def _read_row(
    row: Row, file: Path, reading: Reading, settings: BenchmarkSettings, dropped: Counter[str]
) -> Iterator[tuple[str | None, Annotation]]:
    layout, entry = reading.layout_of(row), reading.entry(row)
    if entry.record is not None:
        _read_replies(entry, settings)
    dropped.update(entry.dropped)
    if "conversations" in (layout, settings.layout):
        entry.groups = {"source": [str(row.get("source") or file.stem)]}
    convention = settings.boxes or entry.convention or DEFAULT_CONVENTION
    for place, mark in enumerate(entry.marks):
        if not isinstance(text := mark.instruction, str):
            raise BadRecord("it has no instruction")
        # A published benchmark is asked to the letter.
        if layout not in PUBLISHED and not (text := text.replace("<image>", "").strip()):
            raise BadRecord("its instruction is empty")
        if mark.box is None and mark.point and not settings.point_radius:
            raise UserError(
                f"{file} has points without boxes. Set `point_radius` to how many pixels a hit may be from its point."
            )
        values = mark.point if mark.box is None else finite_box(mark.box)
        groups = entry.groups | _breakdowns(settings.breakdowns, [mark.row, row, {"file": file.stem}])
        numbers = [float(value) for value in values] if values else None
        id = entry.id if entry.id is None else f"{entry.id}_{place}" if len(entry.marks) > 1 else str(entry.id)
        yield id, Annotation(file, normal_name(entry.image), entry.size, text, numbers, mark.shape, convention, groups)


def _read_replies(entry: Entry, settings: BenchmarkSettings) -> None:
    """Each reply that points is an example."""
    parsed = parse_record(msgspec.json.encode(record_of(entry, settings.boxes)), settings.point_radius is not None)
    entry.dropped = parsed.dropped
    entry.marks = [
        Mark(label.instruction, list(label.box)) if label.box else Mark(label.instruction, point=list(label.clicks[0]))
        for label in parsed.labels
    ]


def _breakdowns(names: list[str], holders: list[Any]) -> dict[str, list[str]]:
    tables = {}
    for name in names:
        values = (reach(holder, name) for holder in holders if holder)
        tables[name] = table_rows(next((value for value in values if value is not ABSENT), None)) or [NO_VALUE]
    return crossed(tables, *names[:2]) if len(names) > 1 else tables
