"""The layouts of published benchmarks: ScreenSpot, ScreenSpot-Pro and OSWorld-G."""

from pathlib import PurePosixPath
from typing import Any

from groundflow.data.boxes import BadRecord
from groundflow.data.examples import Target
from groundflow.data.fields import Finder, Row, are_finite, decoded, numbers
from groundflow.data.layouts.entry import Entry, Mark
from groundflow.data.layouts.flat import fits_rows, read_rows

PLATFORMS = {"mobile": "mobile", "pc": "desktop", "web": "web"}


def fits_screenspot(row: Row, finder: Finder) -> bool:
    named = "img_filename" in row or "file_name" in row
    return named and "data_type" in row and not {"ui_type", "img_size"} & row.keys() and fits_rows(row, finder)


def read_screenspot(row: Row, finder: Finder) -> Entry:
    """SeeClick's and OS-Atlas's JSON has `img_filename`, and the Hub's Parquet has `file_name`."""
    entry = read_rows(row, finder)
    entry.convention = "xywh-pixels" if "img_filename" in row else "xyxy-unit"
    name = str(row.get("img_filename") or row.get("file_name"))
    prefix = PurePosixPath(name.replace("\\", "/")).name.partition("_")[0]
    entry.groups = _tables(platform=PLATFORMS.get(prefix, "other"), data_type=row["data_type"])
    return entry


def fits_pro(row: Row, finder: Finder) -> bool:
    """Its examples may have no box, unless `fields` names one."""
    named = "img_filename" in row and bool({"ui_type", "img_size"} & row.keys())
    return named and finder.has(row, "instruction") and ("box" not in finder.given or finder.has(row, "box"))


def read_pro(row: Row, finder: Finder) -> Entry:
    entry = read_rows(row, finder)
    entry.convention = "xyxy-pixels"
    entry.groups = _tables(group=row.get("group"), ui_type=row.get("ui_type"), application=row.get("application"))
    return entry


def fits_osworld(row: Row, finder: Finder) -> bool:
    return "box_type" in row and "image_path" in row and finder.has(row, "instruction")


def read_osworld(row: Row, finder: Finder) -> Entry:
    entry, kind = read_rows(row, finder), row["box_type"]
    values = numbers(row.get("box_coordinates"), "box") or []
    instruction = finder.find(row, "instruction")
    if kind == "refusal":
        entry.marks = [Mark(instruction, shape=Target("refusal"))]
    elif kind == "bbox" and len(values) == 4:
        entry.marks = [Mark(instruction, values)]
    elif kind == "polygon" and len(values) >= 6 and len(values) % 2 == 0 and are_finite(values):
        entry.marks = [Mark(instruction, shape=Target.of_polygon(list(zip(values[::2], values[1::2], strict=True))))]
    else:
        raise BadRecord(f"malformed box: {len(values)} numbers in `box_coordinates` do not make a {kind}")
    entry.convention = "xywh-pixels"
    entry.groups = {"box_type": [kind], "GUI_types": table_rows(row.get("GUI_types"))}
    return entry


def table_rows(value: Any) -> list[str]:
    """The rows of a breakdown that count an example with this value."""
    values = value if isinstance(value := decoded(value), list) else [value]
    return sorted({str(one).strip() for one in values if one is not None} - {""})


def _tables(**values: Any) -> dict[str, list[str]]:
    return crossed({table: rows for table, value in values.items() if (rows := table_rows(value))}, *list(values)[:2])


def crossed(tables: dict[str, list[str]], first: str, second: str) -> dict[str, list[str]]:
    """The tables, led by one that crosses two of them."""
    rows = [f"{one} / {other}" for one in tables.get(first, []) for other in tables.get(second, [])]
    return ({f"{first} / {second}": rows} if rows else {}) | tables
