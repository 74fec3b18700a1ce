"""Lays a record's boxes and points on its screenshot."""

import math
from collections.abc import Sequence

import msgspec

from groundflow.config.data import AnnotationSettings, Convention
from groundflow.data.boxes import (
    DEFAULT_CONVENTION,
    BadRecord,
    Size,
    around,
    extent,
    in_pixels,
    rescale,
    stored_size,
    unit_box,
    upright,
)
from groundflow.data.inspection import MISSING, Inspected
from groundflow.data.names import LEADS_OUT
from groundflow.data.records import Label, Parsed
from groundflow.data.replies import CLICK, Point, split_at
from groundflow.data.samples import Box, Sample, Turn
from groundflow.errors import UserError

OUTSIDE = "point outside its box"


class Frame(msgspec.Struct, gc=False):
    """The screenshot as its annotator had it."""

    size: Size
    convention: Convention
    orientation: int = 1
    """What is still to be applied to its boxes."""

    def box_in_pixels(self, values: Sequence[float], radius: float | None) -> Box:
        """A box as it was released, or the square about a point, on the screenshot as a person sees it."""
        if len(values) == 4:
            box = rescale(tuple(values), self.convention, self.size, self.size)  # type: ignore[arg-type]
        else:
            box = around((values[0], values[1]), radius or 0, self.convention, self.size)
        return upright(box, self.orientation, self.size)

    def point_in_pixels(self, point: Point) -> Point:
        width, height = extent(self.convention, self.size)
        x, y = point[0] * (self.size[0] / width), point[1] * (self.size[1] / height)
        return upright((x, y, x, y), self.orientation, self.size)[:2]


class Placement(msgspec.Struct, gc=False):
    sample: Sample
    labels: list[tuple[Label, Box, int]]
    """Those that are trained on, each with its box in 0-1 and its number of targets."""
    strays: list[tuple[Label, Box, Point | None]]
    """Those whose points are all outside their box, each with that box and a point, in 0-1."""
    dropped: list[str]
    targets: int = 0
    clipped: int = 0


def frame_of(found: Inspected, annotated: Size | None, convention: Convention, settings: AnnotationSettings) -> Frame:
    if not (image := found.fingerprint):
        is_named = found.problem in (MISSING, LEADS_OUT)
        raise BadRecord(f"{found.problem}: {found.image}" if is_named else f"{found.problem} ({found.image})")
    frame = Frame((image.width, image.height), convention)
    if found.orientation != 1:
        stored = stored_size(frame.size, found.orientation)
        if settings.exif_frame == "stored":
            frame = Frame(stored, convention, found.orientation)
        elif not settings.exif_frame and not annotated == frame.size != stored:
            raise UserError(
                f"EXIF rotates or mirrors the image {image.image}, so its boxes could be in either of two frames. Set "
                "`exif_frame: upright` if they were drawn on the image as a viewer or a browser shows it, or "
                "`exif_frame: stored` if on its stored pixels, as Pillow's `Image.open` gives them."
            )
    if annotated and annotated != frame.size and in_pixels(convention):
        raise BadRecord(f"wrong image size: it was annotated on {annotated} pixels, but {image.image} has {frame.size}")
    return frame


def frame_of_record(parsed: Parsed, found: Inspected, settings: AnnotationSettings) -> Frame:
    return frame_of(found, parsed.notes.size, settings.boxes or parsed.notes.boxes or DEFAULT_CONVENTION, settings)


def place(number: int, parsed: Parsed, found: Inspected, settings: AnnotationSettings) -> Placement:
    """A point becomes a pointer where it is in its turn's box. Any other stays text, and is no target."""
    frame, image, turns = frame_of_record(parsed, found, settings), found.fingerprint, parsed.turns
    assert image
    sample = Sample(number, image.image, image.sha256, image.width, image.height, turns, parsed.system)
    placement = Placement(sample, [], [], parsed.dropped)
    for label in parsed.labels:
        if label.box:
            drawn, clipped = unit_box(label.box, frame.convention, frame.size)
            placement.clipped += clipped
        else:
            square = around(label.clicks[0], settings.point_radius or 0, frame.convention, frame.size)
            drawn = unit_box(square, "xyxy-pixels", frame.size)[0]
        box = drawn if frame.orientation == 1 else upright(drawn, frame.orientation, (1, 1))
        inside = _inside(label.clicks, drawn, frame) if label.clicks else [True]
        turn = turns[label.turn]
        if not (targets := sum(inside)):
            placement.strays.append((label, box, _stray(label.clicks[0], frame)))
            placement.dropped.append(OUTSIDE)
            continue
        spans = label.spans
        if targets < len(inside):
            placement.dropped += [f"{OUTSIDE}, beside one inside"] * (len(inside) - targets)
            spans = [span for span, is_in in zip(spans, inside, strict=True) if is_in]
        parts = split_at(turn.parts[0], spans) if spans else list(CLICK)
        turns[label.turn] = Turn("assistant", parts, turn.recipient, turn.end_turn, box)
        placement.labels.append((label, box, targets))
        placement.targets += targets
    return placement


def _inside(clicks: list[Point], box: Box, frame: Frame) -> list[bool]:
    """Files often write their points on another scale than their boxes, so each usual one is tried."""
    x0, y0, x1, y1 = box
    width, height = own = extent(frame.convention, frame.size)
    inside = [x0 <= x / width <= x1 and y0 <= y / height <= y1 for x, y in clicks]
    if all(inside):
        return inside
    are_fractions = all(abs(value) < 2 for click in clicks for value in click)
    for scale in [own, (1, 1)] if are_fractions else [own, frame.size, (1000, 1000)]:
        inside = [_is_near(click, scale, box, frame.size) for click in clicks]
        if any(inside):
            break
    return inside


def _is_near(click: Point, scale: Size, box: Box, size: Size) -> bool:
    """Within a pixel, and what rounding the point's last digit may have moved it."""
    rounding = 0.5
    if scale == (1, 1):
        rounding = next((0.5 / 10**digits for digits in (2, 3) if all(round(v, digits) == v for v in click)), 0)
    for axis in (0, 1):
        slack = 1 / size[axis] + rounding / scale[axis]
        if not box[axis] - slack <= click[axis] / scale[axis] <= box[axis + 2] + slack:
            return False
    return True


def _stray(click: Point, frame: Frame) -> Point | None:
    width, height = (1, 1) if max(click) <= 1 else extent(frame.convention, frame.size)
    x, y = click[0] / width, click[1] / height
    return upright((x, y, x, y), frame.orientation, (1, 1))[:2] if math.isfinite(x + y) else None
