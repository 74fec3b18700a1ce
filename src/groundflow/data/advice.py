"""For a row that fits nothing: its fields, and a `fields` line to start from."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from groundflow.data.boxes import BadRecord
from groundflow.data.fields import Finder, Name, Row, decoded, has_prediction, number, numbers, reach

SHOWN = 30
_IMAGE_NAME = re.compile(r"\.(png|jpe?g|webp|gif|bmp|tiff?|avif|ppm)$", re.IGNORECASE)
_HINTS = {
    "image": ("screen", "im"),
    "instruction": ("instr", "task", "query", "question", "prompt", "command", "goal", "caption", "desc", "text"),
    "box": ("box", "rect", "bound"),
    "point": ("pred", "click", "point", "coord", "pos"),
    "id": ("id$", "key", "index", "idx", "example", "sample"),
}


def list_fields(row: Any) -> str:
    if not isinstance(row, dict):
        return f"It is not an object with fields, but {str(row)[:40]!r}."
    return f"Its fields: {', '.join(list(dict(_leaves(row)))[:SHOWN]) or 'none'}."


def suggest_fields(row: Any, finder: Finder, parts: Sequence[str]) -> str:
    """`parts` are those that a row needs. Where it has no box, a point is offered."""
    if not isinstance(row, dict):
        return ""
    leaves = dict(_leaves(row))
    absent = [f"`{name}`" for part, name in finder.given.items() if not finder.has(row, part)]
    chosen: dict[str, Name] = {part: name for part, name in finder.given.items() if finder.has(row, part)}
    for part in parts:
        free = {name: value for name, value in leaves.items() if name not in chosen.values()}
        usual = next((name for name in finder.names[part] if finder.has(row, part) and name in list(leaves)), None)
        name = chosen.get(part) or usual or _guess(part, free)
        if not name and part == "box" and (point := chosen.get("point") or _guess("point", free)):
            part, name = "point", point
        chosen[part] = name or "FIELD"
    radius = " and `point_radius: 10`" if "point" in chosen and "box" in parts else ""
    lacks = f" It has no {' or '.join(absent)}." if absent else ""
    return f"{lacks} Say which holds what, starting from {fields_line(chosen)}{radius}."


def fields_line(names: dict[str, Name]) -> str:
    line = ", ".join(f"{part}: {_yaml(name)}" for part, name in names.items())
    return f"`fields: {{{line}}}`"


def holds_annotations(row: Any) -> bool:
    """False for what lies beside annotations in a folder: a data set's description, a log of clicks."""
    if not isinstance(row, dict):
        return not isinstance(row, list | str | int | float | None)
    leaves = dict(_leaves(row))
    return not has_prediction(row) and any(_is_image(value) or _count(value) == 4 for value in leaves.values())


def _leaves(row: Row, prefix: str = "", depth: int = 3) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        value = decoded(value)
        inner = value[0] if isinstance(value, list) and value else value
        if isinstance(inner, dict) and depth and not _is_image(inner) and _count(inner) != len(inner):
            yield from _leaves(inner, f"{prefix}{key}.", depth - 1)
        else:
            yield f"{prefix}{key}", value


def _guess(part: str, leaves: dict[str, Any]) -> Name | None:
    tests: dict[str, Callable[[Any], bool]] = {
        "image": _is_image,
        "instruction": lambda value: isinstance(value, str) and not _is_image(value) and not _count(value),
        "box": lambda value: _count(value) == 4,
        "point": lambda value: _count(value) == 2,
        "id": lambda value: isinstance(value, str | int),
    }
    fitting = [name for name, value in leaves.items() if tests[part](value) and "size" not in name]
    if part == "instruction":
        fitting = sorted((name for name in fitting if not name.endswith("id")), key=lambda name: -len(leaves[name]))
    hinted = [name for hint in _HINTS[part] for name in fitting if re.search(hint, name, re.I)]
    if hinted or fitting:
        return (hinted or fitting)[0]
    # A number in each column, from the first whose name speaks of x.
    columns = [name for name, value in leaves.items() if _is_number(value)]
    start = next((at for at, name in enumerate(columns) if re.search(r"(^|[_. ])x|x\d?$|left", name, re.I)), None)
    wanted = {"box": 4, "point": 2}.get(part, 0)
    return columns[start : start + wanted] if wanted and start is not None and len(columns) >= start + wanted else None


def _is_image(value: Any) -> bool:
    if isinstance(value, list) and value:
        return _is_image(value[0])
    if isinstance(value, dict):
        return isinstance(reach(value, "bytes"), bytes)
    return isinstance(value, bytes) or (isinstance(value, str) and bool(_IMAGE_NAME.search(value)))


def _count(value: Any) -> int:
    try:
        return len(numbers(value, "") or [])
    except BadRecord:
        return 0


def _is_number(value: Any) -> bool:
    try:
        return number(value, "") is not None
    except BadRecord:
        return False


def _yaml(name: Name) -> str:
    if isinstance(name, list):
        return f"[{', '.join(map(_yaml, name))}]"
    return name if re.fullmatch(r"[^\W\d][\w.]*", name) else json.dumps(name, ensure_ascii=False)
