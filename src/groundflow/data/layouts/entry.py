"""What every layout gives, and how it is written in the conversation layout."""

import math
from collections.abc import Iterable
from typing import Any

import msgspec

from groundflow.config.data import Convention
from groundflow.data.boxes import Size
from groundflow.data.examples import Target
from groundflow.data.fields import Row


class Mark(msgspec.Struct, gc=False):
    """An instruction and its target. The numbers are as the file wrote them, and have not been judged."""

    instruction: Any
    box: list[Any] | None = None
    point: list[Any] | None = None
    shape: Target | None = None
    """A polygon or a refusal."""
    row: Row | None = None
    """The part of the row that it came from, where there are several marks."""


class Entry(msgspec.Struct, gc=False):
    image: Any
    marks: list[Mark] = []
    record: Row | None = None
    """In place of marks: a dialogue, with its turns under `conversations`."""
    id: Any = None
    size: Size | None = None
    convention: Convention | None = None
    """The layout's own."""
    dropped: list[str] = []
    """For each box that cannot be a target, the reason."""
    groups: dict[str, list[str]] = {}
    """For each table of the layout's own breakdowns, the rows that count this entry."""


def conversation(image: Any, targets: Iterable[tuple[Any, Any]], boxes: Convention) -> Row:
    """A record that clicks the centre of each instruction's box."""
    return {"image": image, "conversations": turns_of((Mark(*target) for target in targets), boxes)}


def turns_of(marks: Iterable[Mark], boxes: Convention) -> list[Row]:
    turns: list[Row] = []
    for mark in marks:
        text = f"<image> {mark.instruction}" if isinstance(mark.instruction, str) and not turns else mark.instruction
        click = _click(*mark.point) if mark.point and mark.box is None else centre_click(mark.box, boxes)
        reply = {"from": "gpt", "value": click, "recipient": "os", "end_turn": True, "bbox_gt": mark.box}
        if mark.box is None and not mark.point:
            reply["bbox_gt"] = []  # or `point_radius` would make a target of the click
        turns += [{"from": "human", "value": text}, reply]
    return turns


def centre_click(box: Any, boxes: Convention) -> str:
    """A bad box is clicked too, so that it is met and refused."""
    try:
        a, b, c, d = box
        x, y = (a + c / 2, b + d / 2) if boxes.startswith("xywh") else ((a + c) / 2, (b + d) / 2)
    except (TypeError, ValueError, OverflowError):
        x = y = 0
    return _click(f"{x:.4f}", f"{y:.4f}") if math.isfinite(x + y) else _click(0, 0)


def _click(x: Any, y: Any) -> str:
    return f"pyautogui.click(x={x}, y={y})"
