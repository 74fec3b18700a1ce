"""OSWorld-G: boxes, polygons, and instructions that must be refused."""

from typing import Any, Literal

import msgspec

from groundflow.data.benchmarks.annotation import Annotation, Finite, Origin, Side
from groundflow.data.boxes import BadRecord
from groundflow.data.examples import Target


class _Entry(msgspec.Struct):
    image_path: str
    instruction: str
    box_type: Literal["bbox", "polygon", "refusal"]
    box_coordinates: list[Finite] | None = None
    id: str | int | None = None
    image_size: tuple[Side, Side] | None = None
    GUI_types: list[str] = []


def fits(record: dict[str, Any]) -> bool:
    return "box_type" in record


def read(record: dict[str, Any], origin: Origin) -> list[Annotation]:
    entry = msgspec.convert(record, _Entry, strict=False)
    groups: dict[str, list[str]] = {"box_type": [entry.box_type], "GUI_types": sorted(set(entry.GUI_types))}
    target = _target(entry.box_type, entry.box_coordinates or [])
    return [Annotation(entry.id, entry.image_path, entry.image_size, entry.instruction, target, "xyxy-pixels", groups)]


def _target(kind: str, numbers: list[float]) -> Target:
    if kind == "refusal":
        return Target("refusal")
    if kind == "bbox" and len(numbers) == 4:
        x, y, width, height = numbers
        return Target("box", (x, y, x + width, y + height))
    if kind == "polygon" and len(numbers) >= 6 and len(numbers) % 2 == 0:
        xs, ys = numbers[::2], numbers[1::2]
        return Target("polygon", (min(xs), min(ys), max(xs), max(ys)), list(zip(xs, ys, strict=True)))
    raise BadRecord(f"{len(numbers)} numbers in `box_coordinates` do not make a {kind}")
