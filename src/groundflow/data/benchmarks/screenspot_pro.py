"""ScreenSpot-Pro, and the other benchmarks that circulate in its layout."""

from typing import Any

import msgspec

from groundflow.data.benchmarks.annotation import Annotation, FiniteBox, Origin, Side, tables
from groundflow.data.examples import Target


class _Entry(msgspec.Struct):
    img_filename: str
    instruction: str
    bbox: FiniteBox | None = None
    id: str | int | None = None
    img_size: tuple[Side, Side] | None = None
    group: str | None = None
    ui_type: str | None = None
    application: str | None = None


def fits(record: dict[str, Any]) -> bool:
    return "img_filename" in record and bool({"ui_type", "img_size"} & record.keys())


def read(record: dict[str, Any], origin: Origin) -> list[Annotation]:
    entry = msgspec.convert(record, _Entry, strict=False)
    target = Target("box", entry.bbox) if entry.bbox else None
    groups = tables(group=entry.group, ui_type=entry.ui_type, application=entry.application)
    return [Annotation(entry.id, entry.img_filename, entry.img_size, entry.instruction, target, "xyxy-pixels", groups)]
