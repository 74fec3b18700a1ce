"""The rows of a file of any format."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from groundflow.data.readers.spreadsheet import csv_batches
from groundflow.data.readers.stream import WINDOW, read_batches
from groundflow.errors import UserError

# An evaluator's log is one object, with its rows under one of these.
WRAPPERS = ("details", "results", "predictions", "data", "rows", "records")
COCO_IMAGE = "coco_image"


def row_batches(
    path: Path, columns: Mapping[str, bool] | None = None, usual: Any = dict[str, str]
) -> Iterator[list[Any]]:
    """`columns` help to read a CSV. Rows of JSON that fit the type `usual` may come as that type."""
    match path.suffix.lower():
        case ".parquet":
            from groundflow.data.readers.parquet import parquet_batches  # slow to import

            return parquet_batches(path)
        case ".csv" | ".tsv":
            return csv_batches(path, columns or {})
        case ".xlsx" | ".xls" | ".ods" | ".numbers":
            raise UserError(f"Cannot read the spreadsheet {path}. Save it as 'CSV UTF-8', and set `path` to that file.")
    return _json_batches(path, usual)


def estimate_rows(path: Path) -> int:
    """From the start of the file alone."""
    if path.suffix.lower() == ".parquet":
        from groundflow.data.readers.parquet import count_rows

        return count_rows(path)
    if path.suffix.lower() in (".csv", ".tsv"):
        with path.open("rb") as file:
            rows = file.read(WINDOW).count(b"\n")
    else:
        batches = row_batches(path)
        rows = len(next(batches, []))
        if not next(batches, None):
            return rows
    return round(rows * max(1, path.stat().st_size / WINDOW))


def _json_batches(path: Path, usual: Any) -> Iterator[list[Any]]:
    batches = read_batches(path, usual)
    first, second = next(batches, []), next(batches, [])
    if len(first) == 1 and not second and isinstance(first[0], dict):
        first = _unwrapped(first[0])
    return filter(None, chain([first, second], batches))


def _unwrapped(document: dict[str, Any]) -> list[Any]:
    if _is_table(document.get("images")) and _is_table(document.get("annotations")):
        return _coco_rows(document)
    is_label_studio_task = isinstance(document.get("data"), dict)
    for key in WRAPPERS:
        if _is_table(document.get(key)) and not is_label_studio_task:
            return document[key]
    return [document]


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict) for row in value)


def _coco_rows(document: dict[str, Any]) -> list[Any]:
    """A row for each image that has annotations. An annotation gains its category's name."""
    categories = document["categories"] if _is_table(document.get("categories")) else []
    names = {str(category.get("id")): category.get("name") for category in categories}
    images, annotations = defaultdict(list), defaultdict(list)
    for image in document["images"]:
        images[str(image.get("id"))].append(image)
    for one in document["annotations"]:
        annotations[str(one.get("image_id"))].append({"category": names.get(str(one.get("category_id"))), **one})
    return [{COCO_IMAGE: images[id], "annotations": some} for id, some in annotations.items()]
