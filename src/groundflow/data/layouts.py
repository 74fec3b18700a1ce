"""Brings a raw record of any layout into the conversation layout. Nothing is judged here."""

from collections.abc import Callable, Iterable
from typing import Any

from groundflow.config.data import Convention

Record = dict[str, Any]


def to_conversation(record: Any, boxes: Convention) -> Any:
    """What no layout claims passes unchanged, so that it keeps its number and is rejected with a reason."""
    if type(record) is not dict:
        return record
    if "conversations" not in record:
        record = next((convert(record, boxes) for key, convert in LAYOUTS.items() if key in record), record)
    if "image" in record:
        record["image"] = forward_slashes(record["image"])
    return record


def forward_slashes(image: Any) -> Any:
    """Of a path, or of a list of paths."""
    if type(image) is list:
        return [forward_slashes(name) for name in image]
    return image.replace("\\", "/") if type(image) is str else image


def conversation(image: Any, targets: Iterable[tuple[Any, Any]], boxes: Convention) -> Record:
    """A record that clicks the centre of each instruction's box."""
    turns: list[Record] = []
    for instruction, box in targets:
        text = f"<image> {instruction}" if isinstance(instruction, str) and not turns else instruction
        turns.append({"from": "human", "value": text})
        turns.append({"from": "gpt", "value": _click(box, boxes), "recipient": "os", "end_turn": True, "bbox_gt": box})
    return {"image": image, "conversations": turns}


def _click(box: Any, boxes: Convention) -> str:
    try:
        a, b, c, d = box
        x, y = (a + c / 2, b + d / 2) if boxes == "xywh-pixels" else ((a + c) / 2, (b + d) / 2)
    except (TypeError, ValueError, OverflowError):
        x = y = 0
    return f"pyautogui.click(x={x:.4f}, y={y:.4f})"


def _from_elements(record: Record, boxes: Convention) -> Record:
    elements = record.get("elements", [record])
    if not isinstance(elements, list) or not all(isinstance(element, dict) for element in elements):
        return record
    targets = [(element.get("instruction"), element.get("bbox")) for element in elements]
    named = {"id": record["id"]} if "id" in record else {}
    return named | conversation(record["img_filename"], targets, boxes)


# A layout is known by a key that only its records have.
LAYOUTS: dict[str, Callable[[Record, Convention], Record]] = {"img_filename": _from_elements}
