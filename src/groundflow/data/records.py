"""Writes and reads a record in the conversation layout, and refuses one that cannot be trained on."""

import sys
from typing import Any

import msgspec

from groundflow.config.data import Convention
from groundflow.data import replies
from groundflow.data.boxes import DEFAULT_CONVENTION, BadRecord, Size
from groundflow.data.fields import are_finite
from groundflow.data.layouts.entry import Entry, turns_of
from groundflow.data.limits import MAX_INSTRUCTION_CHARACTERS
from groundflow.data.names import normal_name
from groundflow.data.replies import Point, Span
from groundflow.data.samples import Box, Turn


class Notes(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """What a record's layout knows beyond its turns."""

    boxes: Convention | None = None
    size: Size | None = None
    dropped: tuple[str, ...] = ()
    fault: str | None = None


class _RawTurn(msgspec.Struct, gc=False):
    speaker: str | None = msgspec.field(default=None, name="from")
    role: str | None = None
    value: str | None = None
    content: str | None = None
    recipient: str | None = None
    end_turn: bool | None = None
    bbox_gt: list[float | None] | None = None


class _Head(msgspec.Struct, gc=False):
    image: str | list[str] | None = None


class _Raw(_Head):
    conversations: list[_RawTurn] = []
    groundflow: Notes = Notes()


class Label(msgspec.Struct, gc=False):
    """An assistant's turn that points at something. The numbers are as the file wrote them."""

    turn: int
    instruction: str
    box: Box | None
    clicks: list[Point]
    """Empty where the reply is the box itself."""
    spans: list[Span]
    """Where the pointers go in the turn's text. Empty where the reply is replaced by a plain click."""


class Parsed(msgspec.Struct, gc=False):
    image: str
    notes: Notes
    system: str | None
    turns: list[Turn]
    """Each with its whole text, and no box: pointers need the screenshot's size."""
    labels: list[Label]
    dropped: list[str]


def record_of(entry: Entry, boxes: Convention | None) -> dict[str, Any]:
    """`boxes` overrides the layout's convention."""
    if any(mark.shape for mark in entry.marks):
        raise BadRecord("not a box: a polygon or a refusal cannot be trained on")
    record = ({} if entry.id is None else {"id": entry.id}) | {"image": entry.image}
    if entry.record is None:
        record["conversations"] = turns_of(entry.marks, boxes or entry.convention or DEFAULT_CONVENTION)
    else:
        record = entry.record | record
    if entry.size or entry.dropped or (entry.convention and not boxes):
        record["groundflow"] = Notes(None if boxes else entry.convention, entry.size, tuple(entry.dropped))
    return record


_HEAD, _RAW = msgspec.json.Decoder(_Head), msgspec.json.Decoder(_Raw)


def image_of(line: bytes | msgspec.Raw) -> str:
    """Cheaper than parsing the whole record."""
    return normal_name(_decode(line, _HEAD).image)


def parse_record(line: bytes | msgspec.Raw, points: bool = False) -> Parsed:
    """With `points`, a reply needs no box."""
    raw = _decode(line, _RAW)
    if raw.groundflow.fault:
        raise BadRecord(raw.groundflow.fault)
    parsed = Parsed(normal_name(raw.image), raw.groundflow, None, [], [], list(raw.groundflow.dropped))
    instruction, turns = "", parsed.turns
    for place, turn in enumerate(raw.conversations):
        role = replies.ROLES.get(turn.speaker or turn.role or "")
        text = turn.content if turn.value is None else turn.value
        if role == "user":
            text = (text or "").replace("<image>", "")
            if not (instruction := text.strip()):
                raise BadRecord(f"empty instruction: turn {place}")
            if len(instruction) > MAX_INSTRUCTION_CHARACTERS:
                raise BadRecord(f"long instruction: turn {place} is over {MAX_INSTRUCTION_CHARACTERS:,} characters")
            turns.append(Turn("user", [text]))
        elif role == "assistant" and turns and text is not None:
            recipient = sys.intern(turn.recipient or "os")  # msgspec omits a default by identity
            if recipient == "os":
                _read_reply(parsed, instruction, text, turn.bbox_gt, place, points)
            elif turn.bbox_gt:
                parsed.dropped.append("box on a reply to another recipient")
            turns.append(Turn("assistant", [text], recipient, turn.end_turn is not False))
        elif role == "system" and place == 0:
            parsed.system = text
        else:
            raise BadRecord(
                f"malformed record: turn {place}, from {turn.speaker or turn.role!r}, is not a user's, "
                "an assistant's text that follows one, or a leading system turn"
            )
    if not parsed.labels and replies.SIZED in parsed.dropped:
        raise BadRecord(
            f"box or point: {replies.SIZED} could be either. Write it as [x, y, width, height] or as [x, y]. "
            "Where the one reply is plain JSON, `fields` can name it, as in `fields: {box: conversations.1.value}`"
        )
    if not parsed.labels:
        raise BadRecord(f"no target: {parsed.dropped[0] if parsed.dropped else 'no reply holds a box or a point'}")
    return parsed


def _decode[T](line: bytes | msgspec.Raw, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return decoder.decode(line)
    except msgspec.ValidationError as error:
        raise BadRecord(f"malformed record: {error}") from None


def _read_reply(parsed: Parsed, instruction: str, text: str, box: list[Any] | None, place: int, points: bool) -> None:
    clicks, spans = replies.standard_points(text)
    if not clicks:
        is_boxed = bool(box and any(value != 0 for value in box))
        if boxes := replies.boxes_in_reply(text):
            if len(boxes) > 1 and not is_boxed:
                return parsed.dropped.extend([replies.SEVERAL_BOXES] * len(boxes))
            box = box if is_boxed else list(boxes[0])
        elif is_boxed or (points and ("click" in text.lower() or not replies.is_action(text))):
            clicks, spans = replies.loose_points(text)
            if len(clicks) == 1 and not replies.is_action(text):
                spans = []
        if not (boxes or clicks):
            return parsed.dropped.extend(["box on a reply without a point"] if is_boxed else _unread(text, points))
    if box is None and replies.has_sides(text):
        return parsed.dropped.append(replies.SIZED)
    checked = None if box is None and points else finite_box(box, place)
    return parsed.labels.append(Label(len(parsed.turns), instruction, checked, clicks, spans))


def _unread(text: str, points: bool) -> list[str]:
    """Why a reply's coordinates are no target, if it has any."""
    if not replies.holds_coordinates(text):
        return []
    if replies.has_sides(text):
        return [replies.SIZED]
    return ["point without a box" if not points and replies.loose_points(text)[0] else replies.UNREAD]


def finite_box(values: list[Any] | None, turn: int | None = None) -> Box:
    # Conversion writes NaN and the infinities as null.
    if values and len(values) == 4 and are_finite(values):
        return tuple(values)
    where = "the bbox" if turn is None else f"turn {turn}"
    if values is None:
        raise BadRecord(f"pointer without a box: {where}")
    if len(values) != 4:
        raise BadRecord(f"{'malformed' if values else 'empty'} box: {where} has {len(values)} numbers, not 4")
    raise BadRecord(f"non-finite box: {where}")
