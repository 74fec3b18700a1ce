"""Raw JSON to `records.jsonl`, and its index. The bytes do not depend on how the raw file was indented or escaped."""

from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from groundflow.config.data import Convention
from groundflow.data.jsonl import index_path, write_index
from groundflow.data.layouts import forward_slashes, to_conversation
from groundflow.data.stream import read_batches
from groundflow.errors import UserError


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


def convert(raw: Path, boxes: Convention, out: Path) -> None:
    encoder = msgspec.json.Encoder()
    with (out / "records.jsonl").open("wb", buffering=1 << 20) as file:
        for batch in read_batches(raw, _Usual, progress=f"Converting {raw.name}"):
            file.write(encoder.encode_lines([_canonical(record, boxes) for record in batch]))


def index_records(records: Path, expected_records: int | None, name: str, out: Path) -> None:
    count = write_index(records, out / index_path(records).name)
    if expected_records is not None and count != expected_records:
        raise UserError(
            f"Source {name!r} has {count:,} records, but `expected_records` is {expected_records:,}. "
            "Check that the file is whole and is the one you mean, or change `expected_records`."
        )
    if count == 0:
        raise UserError(f"Source {name!r} has no records.")


def _canonical(record: Any, boxes: Convention) -> Any:
    if type(record) is _Usual:
        record.image = forward_slashes(record.image)
        return record
    record = to_conversation(record, boxes)
    try:
        # A usual record comes as a dict when it shares a window with an unusual one, and must give the same bytes.
        return msgspec.convert(record, _Usual)
    except msgspec.ValidationError:
        return record
