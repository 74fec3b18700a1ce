"""Rows that are a dialogue: GUI-Actor's, LlamaFactory's, Qwen's, GTA1's and ms-swift's."""

from typing import Any

from groundflow.config.data import Convention
from groundflow.data.boxes import BadRecord
from groundflow.data.fields import Finder, Row, decoded
from groundflow.data.layouts.entry import Entry, Mark
from groundflow.data.layouts.flat import mark, point_in, size_in
from groundflow.data.replies import ROLES, SEVERAL_BOXES, UNREAD, holds_coordinates

SWIFT_CONVENTIONS: dict[str, Convention] = {
    "real": "xyxy-pixels",
    "norm1": "xyxy-unit",
    "norm_1": "xyxy-unit",
    "norm1000": "xyxy-1000",
    "norm_1000": "xyxy-1000",
}
REF, BOX = "<ref-object>", "<bbox>"


def fits_dialogue(row: Row, finder: Finder) -> bool:
    return isinstance(_turns(row), list) and "instruction" not in finder.given


def read_dialogue(row: Row, finder: Finder) -> Entry:
    """Other fields stay in the record. What a reply holds is for `replies` to read."""
    images: list[Any] = []
    turns = [_with_plain_text(turn, images) for turn in _turns(row)]
    image = row["image"] if "image" in row and "image" not in finder.given else finder.find(row, "image")
    taken = {"messages", "images", *(name for name in finder.given.values() if isinstance(name, str))}
    record = {key: value for key, value in row.items() if key not in taken} | {"conversations": turns}
    entry = Entry(images if image is None and images else image, record=record, id=finder.find(row, "id"))
    if "size" in finder.given:
        entry.size = size_in(row, finder)

    replies = [turn for turn in turns if isinstance(turn, dict) and _role(turn) == "assistant"]
    box, point = finder.find(row, "box"), finder.find(row, "point")
    if (box or point) and not any(reply.get("bbox_gt") for reply in replies):
        asked = [turn for turn in turns if isinstance(turn, dict) and _role(turn) == "user"]
        if len(asked) != 1 or len(replies) > 1:
            raise BadRecord("malformed record: a box beside the turns needs one `user` or `human` turn, and one reply")
        point = point if box else point_in(row, finder)
        # GTA1 fills its replies with any text.
        entry.marks, entry.record = [mark(_text(asked[0]).replace("<image>", "").strip(), box, point)], None
    elif box and box not in [reply.get("bbox_gt") for reply in replies]:
        entry.dropped = ["box beside turns that have their own"]
    return entry


def fits_swift(row: Row, finder: Finder) -> bool:
    objects = decoded(row.get("objects"))
    return fits_dialogue(row, finder) and isinstance(objects, dict) and bool(objects.get("bbox"))


def read_swift(row: Row, finder: Finder) -> Entry:
    """`ref` and `bbox` fill the turns' placeholders in order."""
    objects = decoded(row["objects"])
    refs, boxes, kind = objects.get("ref") or [], objects["bbox"], objects.get("bbox_type") or "real"
    if str(kind) not in SWIFT_CONVENTIONS or not isinstance(refs, list) or not isinstance(boxes, list):
        raise BadRecord("malformed record: `objects` needs lists `ref` and `bbox`, and `bbox_type` real or norm1")
    entry = Entry(finder.find(row, "image"), id=finder.find(row, "id"), convention=SWIFT_CONVENTIONS[kind])
    turns = [_with_plain_text(turn, []) for turn in _turns(row) if isinstance(turn, dict)]
    refs, boxes, asked, asks_for_ref = list(refs), list(boxes), "", False
    if not any(BOX in _text(turn) for turn in turns) and len(refs) == len(boxes):
        entry.marks = [_swift_mark(ref, box) for ref, box in zip(refs, boxes, strict=True)]
        return entry
    for turn in turns:
        text = _text(turn)
        named, placed = _take(refs, text.count(REF)), _take(boxes, text.count(BOX))
        if _role(turn) != "assistant":
            for ref in named:
                text = text.replace(REF, str(ref), 1)
            asked, asks_for_ref = text.replace("<image>", "").strip(), bool(named)
            entry.dropped += ["box in a question"] * len(placed)
        elif not placed:
            entry.dropped += [UNREAD] * holds_coordinates(text)
        elif len(placed) == 1 and (asks_for_ref or not named):
            entry.marks.append(_swift_mark(asked, placed[0]))
        elif len(placed) == len(named):
            entry.marks += [_swift_mark(ref, box) for ref, box in zip(named, placed, strict=True)]
        else:
            entry.dropped += [SEVERAL_BOXES] * len(placed)
    entry.dropped += ["box that no turn uses"] * len(boxes)
    return entry


def _swift_mark(instruction: Any, place: Any) -> Mark:
    is_point = isinstance(place, list) and len(place) == 2
    return mark(instruction, None, place) if is_point else mark(instruction, place)


def _take(values: list[Any], count: int) -> list[Any]:
    if count > len(values):
        raise BadRecord("malformed record: the turns have more placeholders than `objects` has values")
    return [values.pop(0) for _ in range(count)]


def _turns(row: Row) -> Any:
    return decoded(row.get("conversations") or row.get("messages", row.get("conversations")))


def _role(turn: Row) -> str | None:
    return ROLES.get(str(turn.get("from") or turn.get("role")))


def _text(turn: Row) -> str:
    return str(turn.get("value") or turn.get("content") or "")


def _with_plain_text(turn: Any, images: list[Any]) -> Any:
    """Joins a turn's list of parts, and adds the images among them to `images`."""
    parts = turn.get("content") if isinstance(turn, dict) else None
    if not (isinstance(parts, list) and all(isinstance(part, dict) for part in parts)):
        return turn
    images += [part["image"] for part in parts if part.get("image")]
    return turn | {"content": "".join(str(part.get("text") or "") for part in parts)}
