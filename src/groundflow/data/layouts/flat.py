"""Flat rows, and the element layout of OS-Atlas and SeeClick."""

from typing import Any

from groundflow.data.advice import fields_line
from groundflow.data.boxes import BadRecord, Size
from groundflow.data.fields import SIDES, Finder, Row, are_finite, decoded, numbers
from groundflow.data.layouts.entry import Entry, Mark


def fits_rows(row: Row, finder: Finder) -> bool:
    parts = _elements(row, finder)[:1] or [{"instruction": None, "bbox": None}]
    return finder.has(row, "image") and finder.has(parts[0], "instruction") and finder.has(parts[0], "box", "point")


def read_rows(row: Row, finder: Finder) -> Entry:
    elements = _elements(row, finder)
    marks = [mark for element in elements for mark in marks_in(element, finder)]
    entry = Entry(finder.find(row, "image"), marks, id=finder.find(row, "id"), size=size_in(row, finder))
    if elements != [row] and (finder.find(row, "box") or finder.find(row, "point")):
        entry.dropped = ["box or point beside `elements`"]
    return entry


def point_in(row: Row, finder: Finder) -> Any:
    """Beside a width and a height, x and y may be a box's corner, or a point on an image of that size."""
    point = finder.find(row, "point")
    if point is None or "point" in finder.given or row.get("point") is not None:
        return point
    for sides in SIDES:
        if all(row.get(side) is not None for side in sides) and sides != finder.given.get("size"):
            raise BadRecord(
                f"box or point: x, y, {' and '.join(sides)} could be either. For a box, set "
                f"{fields_line(finder.given | {'box': ['x', 'y', *sides]})}, with an `xywh` convention as `boxes`. "
                f"For a point, set {fields_line(finder.given | {'point': ['x', 'y']})}"
            )
    return point


def size_in(row: Row, finder: Finder) -> Size | None:
    try:
        return as_size(finder.find(row, "size"))
    except BadRecord:
        if "size" in finder.given:
            raise
        return None  # a field of the usual name may hold something else, such as a count of bytes


def as_size(value: Any) -> Size | None:
    if not (sides := numbers(value, "size")):
        return None
    if len(sides) != 2 or not all(side is not None and 1 <= side < 2**31 for side in sides):
        raise BadRecord(f"malformed size: {sides[:5]} is not a width and a height in pixels")
    return round(sides[0]), round(sides[1])


def marks_in(row: Row, finder: Finder, instruction: Any = None) -> list[Mark]:
    """One, or one for each of a list of instructions."""
    instruction = finder.find(row, "instruction") if instruction is None else instruction
    box = finder.find(row, "box")
    point = point_in(row, finder) if box is None else None
    if not isinstance(instruction, list):
        return [mark(instruction, box, point, row)]
    places = decoded(point if box is None else box)
    if not (isinstance(places, list) and all(isinstance(one, list | dict | str | None) for one in places)):
        places = [places] * len(instruction)  # several wordings for one target
    if len(places) != len(instruction):
        raise BadRecord(f"malformed record: {len(instruction)} instructions, but {len(places)} targets")
    pairs = zip(instruction, places, strict=True)
    return [mark(text, None, place, row) if box is None else mark(text, place, None, row) for text, place in pairs]


def mark(instruction: Any, box: Any, point: Any = None, row: Row | None = None) -> Mark:
    point = numbers(point, "point")
    if point and not (len(point) == 2 and are_finite(point)):
        raise BadRecord(f"malformed point: {point[:5]} is not two finite numbers")
    text = str(instruction) if type(instruction) is int else instruction
    return Mark(text, numbers(box, "box"), point, row=row)


def _elements(row: Row, finder: Finder) -> list[Row]:
    elements = decoded(row.get("elements"))
    in_row = "instruction" in finder.given and finder.has(row, "instruction")
    if isinstance(elements, list) and not in_row and all(isinstance(element, dict) for element in elements):
        has_own = finder.find(row, "instruction") is not None and finder.has(row, "box", "point")
        return [row] if has_own and not elements else elements
    return [row]
