"""What labelling tools export: COCO and Label Studio."""

import re
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from groundflow.data.boxes import BadRecord
from groundflow.data.fields import ABSENT, Finder, Row, decoded, number, reach
from groundflow.data.layouts.entry import Entry
from groundflow.data.layouts.flat import as_size, mark
from groundflow.data.readers.rows import COCO_IMAGE

COCO_TEXTS = ("instruction", "attributes.instruction", "caption", "text", "category")
RECTANGLE = ["x", "y", "width", "height"]


def fits_coco(row: Row, finder: Finder) -> bool:
    return COCO_IMAGE in row


def read_coco(row: Row, finder: Finder) -> Entry:
    if len(row[COCO_IMAGE]) != 1:
        id = row["annotations"][0].get("image_id")
        raise BadRecord(f"not one image: {len(row[COCO_IMAGE])} images have the id {id!r}")
    image = row[COCO_IMAGE][0]
    size = as_size([image["width"], image["height"]]) if image.get("width") and image.get("height") else None
    entry = Entry(finder.find(image, "image"), size=size, convention="xywh-pixels")
    names = finder.names["instruction"] if "instruction" in finder.given else COCO_TEXTS
    # Unless `fields` names it, the image's own text can only be the instruction of a lone annotation.
    shared = [image] if "instruction" in finder.given or len(row["annotations"]) == 1 else []
    for one in row["annotations"]:
        text = _first(reach(holder, name) for name in names for holder in (one, *shared))
        entry.marks.append(mark(text, finder.find(one, "box") or [], row=image | one))
    return entry


def fits_label_studio(row: Row, finder: Finder) -> bool:
    is_task = isinstance(row.get("data"), dict) and isinstance(row.get("annotations"), list)
    return is_task or ("annotation_id" in row and "annotator" in row)


def read_label_studio(row: Row, finder: Finder) -> Entry:
    """Its JSON export, or the flat JSON-MIN and CSV ones."""
    data = row["data"] if isinstance(row.get("data"), dict) else row
    entry = Entry(None, id=finder.find(row, "id"), convention="xywh-percent")
    results = _flat_results(row) if data is row else _task_results(row, entry)
    image = _first([finder.find(row, "image"), finder.find(data, "image"), data.get("img"), data.get("ocr")])
    entry.image = _image_name(image) if isinstance(image, str) else image

    regions: dict[str, Row] = {}  # the results of one region share an id
    for at, result in enumerate(results):
        region = regions.setdefault(str(result.get("id", at)), {})
        region |= {"meta": result["meta"]} if result.get("meta") else {}
        region |= (value := result["value"]) | {str(result.get("from_name")): value.get("text") or value.get("choices")}
    placed = [region for region in regions.values() if {"x", "points", "rle"} & region.keys()]
    # A text that belongs to no region, or to the task, can only be the instruction of a lone region.
    shared = [*(region for region in regions.values() if region not in placed), data, row] if len(placed) == 1 else []
    for region in placed:
        if "x" not in region or number(region.get("rotation"), "rotation") or "radiusX" in region:
            entry.dropped.append("not an upright rectangle or a point")
            continue
        if "instruction" in finder.given:
            text = _first(finder.find(holder, "instruction") for holder in (region, *shared))
        else:
            own = [region.get("text"), reach(region, "meta.text")]
            labels = [value for key, value in region.items() if key.endswith("labels")]
            text = _first([*own, *(one.get(key) for one in shared for key in ("instruction", "text")), *labels])
        box = reach(region, RECTANGLE)
        box, point = (None, reach(region, ["x", "y"])) if box is ABSENT else (box, None)
        entry.marks.append(mark(text, box, point, data | region))
    return entry


def _task_results(task: Row, entry: Entry) -> list[Row]:
    """The results of the task's first annotation that was not skipped."""
    chosen: list[Row] = []
    for annotation in filter(lambda one: isinstance(one, dict), task["annotations"]):
        results = annotation.get("result")
        results = [one for one in results if isinstance(reach(one, "value"), dict)] if isinstance(results, list) else []
        if chosen or annotation.get("was_cancelled"):
            regions = {str(one.get("id", at)) for at, one in enumerate(results) if "x" in one["value"]}
            entry.dropped += ["skipped or second annotation of a task"] * len(regions)
        else:
            chosen = results
    return chosen


def _flat_results(row: Row) -> list[Row]:
    """A flat export has a list for each tag, and no region ids: lists of one length go together."""
    lists = {tag: value for tag, cell in row.items() if isinstance(value := decoded(cell), list) and value}
    shapes = [(tag, values) for tag, values in lists.items() if all(isinstance(one, dict) for one in values)]
    results = [
        {"id": str([one.get(key) for key in (*RECTANGLE, "points")]), "from_name": tag, "value": one}
        for tag, values in shapes
        for one in values
    ]
    ids = list(dict.fromkeys(result["id"] for result in results))
    for tag, texts in lists.items():
        if len(texts) == len(ids) and all(isinstance(text, str) for text in texts):
            results += [{"id": id, "from_name": tag, "value": {"text": t}} for id, t in zip(ids, texts, strict=True)]
    return results


def _image_name(url: str) -> str:
    """Label Studio names a file by the address at which it serves it."""
    parts = urlsplit(url.replace("[", "%5B").replace("]", "%5D"))
    if "/data/local-files" in parts.path:
        return parse_qs(parts.query).get("d", [url])[0]
    if upload := re.search(r"/data/(upload/.*)", parts.path):
        return unquote(upload[1])
    return unquote(parts.path) if parts.netloc else url


def _first(values: Any) -> Any:
    """The first that is not empty. Label Studio puts a text in a list."""
    value = next((value for value in values if value and value is not ABSENT), None)
    return " ".join(map(str, value)) if isinstance(value, list) else value
