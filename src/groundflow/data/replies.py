"""Finds the points and boxes in the text of a reply."""

import re

from groundflow.data.samples import Box

Point = tuple[float, float]
Span = tuple[int, int]

ROLES = {"human": "user", "user": "user", "gpt": "assistant", "assistant": "assistant", "system": "system"}
CLICK = ("pyautogui.click(", ")")
SEVERAL_BOXES = "several boxes for one instruction"
UNREAD = "coordinates in a reply that cannot be read"
SIZED = "x, y, width and height in a reply"

_N = r"\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)"
_PAIR = rf"\[{_N},{_N}\s*\]"
_Q = r"""["']?"""
_X, _Y = (rf"{_Q}\b{axis}{_Q}\s*[=:]\s*{_Q}{_N}{_Q}" for axis in "xy")
# GUI-Actor's spelling, and then all the others: `x = 1, y = 2`, `(1, 2)`, `[1, 2]`, `<point>1 2</point>`.
_STANDARD = re.compile(rf"x=(?<!\wx=){_N},\s*y={_N}|from_coord={_PAIR},\s*to_coord={_PAIR}", re.ASCII)
_LOOSE = re.compile(
    rf"{_X}[\s,;]*{_Y}|(?:(?<=[(\[>])|^){_N}(?:\s*,|\s){_N}(?=\s*(?:[)\]<]|,\s*[^\d\s.+-]|$))", re.ASCII
)
_BOX = re.compile(rf"(?:[(\[>]|^){_N}\s*,{_N}\s*(?:[)\]]\s*,?\s*[(\[]|,){_N}\s*,{_N}\s*(?:[)\]<]|$)", re.ASCII)
_CALL = re.compile(r"\w\(")
_SIZED = re.compile(rf"(?=.*?{_X})(?=.*?\b(?:width|w){_Q}\s*[=:])(?=.*?\b(?:height|h){_Q}\s*[=:])", re.DOTALL)
# Two numbers in a row, in any brackets or tags; or a number that is named as a coordinate is.
_ANY = re.compile(
    rf"\d[\s,;()\[\]\"']+[-+]?\.?\d|\d><[a-z_]*\d|(?<![a-z])(?:[xy](?:\d|_?min)?|left){_Q}\s*[=:>]\s*{_Q}-?\.?\d", re.I
)


def standard_points(text: str) -> tuple[list[Point], list[Span]]:
    """Each point, and where its spelling starts and ends."""
    points: list[Point] = []
    spans: list[Span] = []
    for match in _STANDARD.finditer(text):
        if match[1]:
            points.append((float(match[1]), float(match[2])))
            spans.append(match.span())
        else:
            points += [(float(match[3]), float(match[4])), (float(match[5]), float(match[6]))]
            near_end, far_start = text.index("]", match.end(4)) + 1, text.rindex("to_coord", *match.span())
            spans += [(match.start(), near_end), (far_start, match.end())]
    return points, spans


def loose_points(text: str) -> tuple[list[Point], list[Span]]:
    matches = list(_LOOSE.finditer(text))
    points = [(float(match[1] or match[3]), float(match[2] or match[4])) for match in matches]
    return points, [match.span() for match in matches]


def boxes_in_reply(text: str) -> list[Box]:
    """Four numbers in an action, such as `drag((1, 2), (3, 4))`, are a box only where the text says so."""
    if is_action(text) and "box" not in text:
        return []
    return [(float(a), float(b), float(c), float(d)) for a, b, c, d in _BOX.findall(text)]


def holds_coordinates(text: str) -> bool:
    """However they are spelled. It errs towards yes, so that none goes uncounted."""
    return bool(_ANY.search(text))


def has_sides(text: str) -> bool:
    """Whether a width and a height come with the x and y, which may then be a box's corner."""
    return bool(_SIZED.match(text))


def is_action(text: str) -> bool:
    return bool(_CALL.search(text))


def split_at(text: str, spans: list[Span]) -> list[str]:
    """The text around the pointers."""
    parts, start = [], 0
    for begin, end in spans:
        between = text[start:begin]
        # As the reference joins the two ends of a drag.
        parts.append(", " if start and between.strip() == "," and text.startswith("to_coord", begin) else between)
        start = end
    return [*parts, text[start:]]
