"""ScreenSpot and ScreenSpot-v2, as the Hub's Parquet copies and as SeeClick's and OS-Atlas's JSON."""

import hashlib
from pathlib import PurePosixPath
from typing import Any

import msgspec

from groundflow.config.data import Convention
from groundflow.data.benchmarks.annotation import Annotation, FiniteBox, Origin, tables
from groundflow.data.examples import Target

PLATFORMS = {"mobile": "mobile", "pc": "desktop", "web": "web"}


class _Fields(msgspec.Struct, kw_only=True):
    id: str | int | None = None
    instruction: str
    bbox: FiniteBox
    data_type: str


class _Json(_Fields, kw_only=True):
    img_filename: str


class _Embedded(msgspec.Struct):
    content: bytes = msgspec.field(name="bytes")


class _Parquet(_Fields, kw_only=True):
    image: _Embedded
    file_name: str


def fits(record: dict[str, Any]) -> bool:
    return "data_type" in record and not {"ui_type", "img_size"} & record.keys()


def read(record: dict[str, Any], origin: Origin) -> list[Annotation]:
    if origin.file.suffix != ".parquet":
        entry = msgspec.convert(record, _Json, strict=False)
        return [_annotation(entry, entry.img_filename, entry.img_filename, "xywh-pixels")]
    row = msgspec.convert(record, _Parquet, strict=False)
    # Every row repeats its screenshot, and two different ones may share a file name.
    image = origin.images / (hashlib.sha256(row.image.content).hexdigest() + PurePosixPath(row.file_name).suffix)
    origin.images.mkdir(exist_ok=True)
    image.write_bytes(row.image.content)
    return [_annotation(row, image.name, row.file_name, "xyxy-unit")]


def _annotation(fields: _Fields, image: str, name: str, convention: Convention) -> Annotation:
    prefix = PurePosixPath(name.replace("\\", "/")).name.partition("_")[0]
    groups = tables(platform=PLATFORMS.get(prefix, "other"), data_type=fields.data_type)
    return Annotation(fields.id, image, None, fields.instruction, Target("box", fields.bbox), convention, groups)
