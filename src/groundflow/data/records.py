"""Reads a record in the conversation layout, and refuses one that cannot be trained on."""

import os
import posixpath
import re
import sys
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from groundflow.data.boxes import BadRecord
from groundflow.data.samples import Box, Turn

T = TypeVar("T")
Point = tuple[float, float]

_NUMBER = r"\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)"
_PAIR = rf"\[{_NUMBER},{_NUMBER}\s*\]"
_POINTERS = re.compile(rf"\bx={_NUMBER},\s*y={_NUMBER}|from_coord={_PAIR},\s*to_coord={_PAIR}", re.ASCII)
_ROLES = {"human": "user", "user": "user", "gpt": "assistant", "assistant": "assistant", "system": "system"}


class _RawTurn(msgspec.Struct, gc=False):
    speaker: str | None = msgspec.field(default=None, name="from")
    role: str | None = None
    value: str | None = None
    content: str | None = None
    recipient: str | None = None
    end_turn: bool | None = None
    bbox_gt: list[float | None] | None = None


class _Head(msgspec.Struct, gc=False):
    image: str | list[str]


class _Raw(_Head):
    conversations: list[_RawTurn]


class Label(msgspec.Struct, gc=False):
    """An assistant's turn that points at something. The numbers are as the file wrote them."""

    turn: int
    instruction: str
    box: Box
    clicks: list[Point]


class Parsed(msgspec.Struct, gc=False):
    image: str
    system: str | None
    turns: list[Turn]
    """Without boxes, which need the screenshot's size."""
    labels: list[Label]


def image_of(line: bytes | msgspec.Raw, images: Path) -> str:
    """Cheaper than parsing the whole record."""
    return relative_image(_decode(line, _Head).image, images)


def parse_record(line: bytes | msgspec.Raw, images: Path) -> Parsed:
    raw = _decode(line, _Raw)
    parsed = Parsed(relative_image(raw.image, images), None, [], [])
    instruction = ""
    for place, turn in enumerate(raw.conversations):
        role = _ROLES.get(turn.speaker or turn.role or "")
        text = turn.content if turn.value is None else turn.value
        if role == "system" and place == 0:
            parsed.system = text
        elif role == "user":
            text = (text or "").replace("<image>", "")
            if not (instruction := text.strip()):
                raise BadRecord(f"empty instruction: turn {place}")
            parsed.turns.append(Turn("user", [text]))
        elif role == "assistant" and parsed.turns and text is not None:
            recipient = sys.intern(turn.recipient or "os")  # msgspec omits a default by identity
            parts, clicks = _split_at_pointers(text) if recipient == "os" else ([text], [])
            if clicks:
                parsed.labels.append(Label(len(parsed.turns), instruction, _box(turn.bbox_gt, place), clicks))
            parsed.turns.append(Turn("assistant", parts, recipient, turn.end_turn is not False))
        else:
            raise BadRecord(
                f"malformed record: turn {place}, from {turn.speaker or turn.role!r}, is not a user's, "
                "an assistant's text that follows one, or a leading system turn"
            )
    if not parsed.labels:
        raise BadRecord("no target: no reply holds `x=…, y=…` or `from_coord=[…], to_coord=[…]`")
    return parsed


def relative_image(image: str | list[str], images: Path) -> str:
    """Judged by the path's text: links that the folder's owner put in it are followed."""
    if isinstance(image, list):
        if len(image) != 1:
            raise BadRecord(f"not one image: the record names {len(image)}")
        image = image[0]
    name = image.replace("\\", "/")
    if name.startswith("/"):
        # The record and the config may each spell the folder through a link.
        inside = Path(name).is_relative_to(images.absolute())
        name = os.path.relpath(name, images) if inside else os.path.relpath(Path(name).resolve(), images.resolve())
    name = posixpath.normpath(name)
    if name.partition("/")[0] == "..":
        raise BadRecord(f"path leads out of the images folder: {image}")
    return name


def _decode(line: bytes | msgspec.Raw, type: type[T]) -> T:
    try:
        return msgspec.json.decode(line, type=type)
    except msgspec.ValidationError as error:
        raise BadRecord(f"malformed record: {error}") from None


def _split_at_pointers(text: str) -> tuple[list[str], list[Point]]:
    parts: list[str] = []
    clicks: list[Point] = []
    start = 0
    for match in _POINTERS.finditer(text):
        numbers = [float(number) for number in match.groups() if number]
        parts += [text[start : match.start()]] + [", "] * (len(numbers) == 4)
        clicks += zip(numbers[::2], numbers[1::2], strict=True)
        start = match.end()
    return [*parts, text[start:]], clicks


def _box(values: list[Any] | None, place: int) -> Box:
    if values is None:
        raise BadRecord(f"pointer without a box: turn {place}")
    if len(values) != 4:
        raise BadRecord(f"{'malformed' if values else 'empty'} box: turn {place} has {len(values)} numbers, not 4")
    # Conversion writes NaN and the infinities as null.
    if None in values:
        raise BadRecord(f"non-finite box: turn {place}")
    return tuple(values)
