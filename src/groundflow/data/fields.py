"""Finds a value in a row, under the name that `fields` gives or under a usual one."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from groundflow.config.base import Section
from groundflow.data.boxes import BadRecord

Row = dict[str, Any]
Name = str | list[str]
"""A list names a field for each number."""

USUAL: dict[str, Sequence[Name]] = {
    "image": ("img_filename", "image", "images", "image_path", "img_path", "file_name"),
    "instruction": ("instruction",),
    "box": (
        "bbox",
        "box",
        ["x0", "y0", "x1", "y1"],
        ["x1", "y1", "x2", "y2"],
        ["xmin", "ymin", "xmax", "ymax"],
        ["left", "top", "right", "bottom"],
    ),
    "point": ("point", ["x", "y"]),
    "id": ("id",),
    "size": ("img_size", "image_size"),
}
PREDICTED: Sequence[Name] = ("pred", ["pred_x", "pred_y"])
"""The click in an evaluator's log."""
SIDES = (["width", "height"], ["w", "h"])
# The keys of a box, a point or a size that is written as an object.
_KEYS = [
    *(name for name in USUAL["box"] if isinstance(name, list)),
    *(["x", "y", *sides] for sides in SIDES),
    ["left", "top", "width", "height"],
    ["x", "y"],
    ["width", "height"],
]
_NUMBERS = {int, float}
ABSENT: Any = object()


class Finder:
    """Reads each part of a row: `image`, `instruction` and so on."""

    def __init__(self, fields: Section, usual: dict[str, Sequence[Name]] = USUAL) -> None:
        self.given: dict[str, Name] = fields.model_dump(exclude_none=True)
        self.names = usual | {part: [name] for part, name in self.given.items()}
        if "point" in self.given and "box" not in self.given:  # then a usual box is not the target
            self.names["box"] = []
        # A row that has none of these keys lacks the part, which is quick to see.
        self._keys = {
            part: {key for name in names for key in (each(name)[0], each(name)[0].partition(".")[0])}
            for part, names in self.names.items()
        }

    @property
    def columns(self) -> dict[str, bool]:
        """The fields that may be looked for, and whether each holds a single number."""
        read = {one: isinstance(name, list) for names in self.names.values() for name in names for one in each(name)}
        return {one: False for name in (*PREDICTED, *SIDES) for one in each(name)} | read

    def find(self, row: Row, part: str, default: Any = None) -> Any:
        """The first that is filled: in a table, every row has every column."""
        for name in () if row.keys().isdisjoint(self._keys[part]) else self.names[part]:
            if (value := reach(row, name)) is None:
                default = None
            elif value is not ABSENT:
                return value
        return default

    def has(self, row: Row, *parts: str) -> bool:
        """Whether the row has a field for any of these parts, even an empty one."""
        return any(self.find(row, part, ABSENT) is not ABSENT for part in parts)


def has_prediction(row: Any) -> bool:
    return isinstance(row, dict) and any(each(name)[0] in row for name in PREDICTED)


def each(name: Name) -> list[str]:
    return [name] if isinstance(name, str) else name


def reach(value: Any, name: Name) -> Any:
    """`a.b` reaches into an object, `a.0` into a list, and `a.b` into each object of a list."""
    if not isinstance(name, str):
        values = [reach(value, one) for one in name]
        if ABSENT in values:
            return ABSENT
        if all(isinstance(one, list) for one in values):
            return [list(together) for together in zip(*values, strict=False)]
        return None if all(one is None for one in values) else values
    if isinstance(value, dict) and name in value:
        return value[name]
    first, dot, rest = name.partition(".")
    if isinstance(value, dict):
        return reach(value[first], rest) if dot and first in value else ABSENT
    if isinstance(value := decoded(value), dict):
        return reach(value, name)
    if isinstance(value, list) and first.isdecimal():
        return ABSENT if int(first) >= len(value) else reach(value[int(first)], rest) if dot else value[int(first)]
    if isinstance(value, list):
        values = [reach(item, name) for item in value]
        return ABSENT if all(one is ABSENT for one in values) else [None if one is ABSENT else one for one in values]
    return None if value is None else ABSENT


def decoded(value: Any) -> Any:
    """CSV and Parquet often hold a list or an object as JSON in one cell."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def numbers(value: Any, what: str) -> list[Any] | None:
    """The numbers of a box, a point or a size, however it is written. A null among them stays None."""
    if type(value) is list and _NUMBERS.issuperset(map(type, value)):
        return value
    value = decoded(value)
    if value is None:
        return None
    if isinstance(value, dict):
        keys = next((keys for keys in _KEYS if value.keys() >= set(keys)), None)
        value = [value[key] for key in keys] if keys else [value]
    elif isinstance(value, str):
        cells = re.sub(r"[][()]", " ", value).strip()
        value = re.split(r"\s*;\s*" if ";" in cells else r"\s*[,x×]\s*|\s+", cells) if cells else []
    return [number(one, what) for one in _flattened([value])]


def number(value: Any, what: str) -> Any:
    if value is None or type(value) in (int, float):
        return value
    text = str(value).strip()
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise BadRecord(
            f"malformed {what}: the comma in {text!r} may mark decimals or thousands; write it as 1200 or 1.2"
        )
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise BadRecord(f"malformed {what}: {text[:40]!r} is not a number") from None


def are_finite(values: Sequence[Any]) -> bool:
    try:
        return math.isfinite(math.fsum(values))
    except (TypeError, ValueError, OverflowError):  # a null, infinities of both signs, an integer too large
        return False


def _flattened(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        yield from _flattened(value) if isinstance(value, list | tuple) else [value]
