"""A source's files to `records.jsonl`, and its index. The bytes do not depend on indentation or escapes."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType
from tqdm import tqdm

from groundflow.config.data import Convention, Fields, Layout
from groundflow.data.boxes import BadRecord
from groundflow.data.jsonl import index_path, write_index, write_json
from groundflow.data.layouts.reading import Reading
from groundflow.data.records import Notes, record_of
from groundflow.errors import UserError

ROWS_TRIED = 1000


class _Turn(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    speaker: Literal["human", "gpt", "system"] | UnsetType = msgspec.field(default=UNSET, name="from")
    value: str | UnsetType = UNSET
    recipient: str | UnsetType = UNSET
    end_turn: bool | UnsetType = UNSET
    bbox_gt: tuple[float, float, float, float] | UnsetType = UNSET
    role: str | UnsetType = UNSET
    content: str | UnsetType = UNSET


class _Usual(msgspec.Struct, gc=False, forbid_unknown_fields=True, kw_only=True):
    """What nearly every record looks like. It is read and written about twice as fast as a dict."""

    id: str | int | UnsetType = UNSET
    image: str | list[str]
    conversations: list[_Turn]


def convert(
    files: Sequence[Path],
    layout: Layout | None,
    fields: Fields,
    boxes: Convention | None,
    out: Path,
    rows_per_file: int | None = None,
) -> None:
    """Also writes `files.json`, with each file's number of records, and any embedded images into `images/`."""
    reading = Reading(layout, fields, out / "images", is_benchmark=False)
    usual = _Usual if layout in (None, "conversations") and fields == Fields() else dict[str, str]
    encoder, counts = msgspec.json.Encoder(), []
    with (out / "records.jsonl").open("wb", buffering=1 << 20) as lines, tqdm(desc="Converting", unit="record") as bar:
        for file, batches in reading.files(files, usual=usual):
            if rows_per_file:
                batches = iter([list(islice(chain.from_iterable(batches), rows_per_file))])
            counts.append(0)
            for batch in _checked(file, batches, reading):
                lines.write(encoder.encode_lines([_canonical(row, reading, boxes) for row in batch]))
                counts[-1] += len(batch)
                bar.update(len(batch))
    write_json(out / "files.json", counts)


def index_records(records: Path, expected_records: int | None, name: str, out: Path) -> None:
    count = write_index(records, out / index_path(records).name)
    if expected_records is not None and count != expected_records:
        raise UserError(
            f"Source {name!r} has {count:,} records, but `expected_records` is {expected_records:,}. "
            "Check that the file is whole and is the one you mean, or change `expected_records`."
        )
    if count == 0:
        raise UserError(f"Source {name!r} has no records. Check its `path`.")


def _checked(file: Path, batches: Iterator[list[Any]], reading: Reading) -> Iterator[list[Any]]:
    """Stops at a file whose first rows all fit nothing. A stray row among good ones is rejected later."""
    tried: list[Any] = []
    for batch in batches:
        if any(type(row) is _Usual or reading.layout_of(row) for row in batch):
            return chain([tried, batch], batches)
        tried += batch
        if len(tried) >= ROWS_TRIED:
            break
    if tried:
        raise UserError(f"Cannot read record 0 of {file}. {reading.misfit(tried[0])}")
    return batches


def _canonical(row: Any, reading: Reading, boxes: Convention | None) -> Any:
    if type(row) is _Usual:
        image = row.image
        row.image = image.replace("\\", "/") if type(image) is str else [name.replace("\\", "/") for name in image]
        return row
    try:
        record = record_of(reading.entry(row), boxes)
    except BadRecord as error:
        # It keeps its number, and is rejected with this reason.
        return {"row": row, "groundflow": Notes(fault=str(error))}
    try:
        # A usual record comes as a dict when it shares a window with an unusual one, and must give the same bytes.
        return msgspec.convert(record, _Usual)
    except msgspec.ValidationError:
        return record
