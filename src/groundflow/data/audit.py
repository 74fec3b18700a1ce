"""What is odd about a source's records, though not bad enough to reject them."""

from array import array
from collections import Counter
from collections.abc import Container

import msgspec
import numpy as np

from groundflow.config.data import Convention
from groundflow.data.boxes import extent, rescale
from groundflow.data.jsonl import IndexedJsonl
from groundflow.data.records import Label, Point
from groundflow.data.samples import Box, Sample

SHOWN = 6
SIZE_EDGES = (0, 8, 16, 32, 64, 128, 256)
CELLS = (28, 32, 64)  # Qwen2-VL and 2.5-VL; Qwen3-VL and 3.5; SmolVLM


class Case(msgspec.Struct):
    record: int
    image: str
    instruction: str
    boxes: list[Box]
    """In 0-1, as is `click`."""
    click: Point | None = None
    other_record: int | None = None


class Finding(msgspec.Struct):
    count: int = 0
    examples: list[Case] = []


class SizeBin(msgspec.Struct):
    start: int = msgspec.field(name="from")
    to: int | None
    targets: int


class DataAudit(msgspec.Struct, kw_only=True):
    version: int = 1
    records: int
    targets: int
    targets_per_record: dict[int, int]
    target_sizes: list[SizeBin]
    """By the box's short side, in pixels of the screenshot."""
    under_cell: dict[int, int]
    """For each size of token cell, the targets whose short side is smaller."""
    left_out: dict[int, int]
    """For each `max_targets` that would leave any out, how many."""
    findings: dict[str, Finding]


class Auditor:
    """Keeps a few packed numbers for each label, so that ten million of them fit in memory."""

    def __init__(self, convention: Convention) -> None:
        self.convention = convention
        self.per_record: Counter[int] = Counter()
        self.per_side: Counter[int] = Counter()
        self.per_exchange: Counter[int] = Counter()
        self.duplicates, self.blank, self.outside = Finding(), Finding(), Finding()
        self.first_record: dict[int, int] = {}
        self.questions, self.places, self.pixels = array("q"), array("I"), array("f")

    def add(self, sample: Sample, labels: list[Label], blank: Container[Box]) -> None:
        position, size = self.per_record.total(), (sample.width, sample.height)
        self.per_record[sum(len(label.clicks) for label in labels)] += 1
        content = hash(msgspec.msgpack.encode((sample.sha256, sample.system, sample.turns)))
        if (first := self.first_record.setdefault(content, sample.record)) != sample.record:
            _note(self.duplicates, _case(sample, labels[0].turn, other_record=first))
        for label in labels:
            x0, y0, x1, y1 = pixels = rescale(label.box, self.convention, size, size)
            self.per_side[int(min(x1 - x0, y1 - y0) + 1e-6)] += len(label.clicks)
            self.per_exchange[label.turn // 2] += len(label.clicks)
            self.questions.append(hash((sample.sha256, label.instruction)))
            self.places.extend((position, label.turn))
            self.pixels.extend(pixels)
            if label.box in blank:
                _note(self.blank, _case(sample, label.turn))
            # Files whose boxes are in pixels write their clicks in pixels or in 0-1.
            scales = (extent(self.convention, size), (1, 1))
            clicks = [(x / width, y / height) for width, height in scales for x, y in label.clicks]
            if not any(x0 - 1 <= x * size[0] <= x1 + 1 and y0 - 1 <= y * size[1] <= y1 + 1 for x, y in clicks):
                click = label.clicks[0] if max(label.clicks[0]) <= 1 else clicks[0]
                _note(self.outside, _case(sample, label.turn, click=click if np.isfinite(click).all() else None))

    def finish(self, samples: IndexedJsonl[Sample]) -> DataAudit:
        targets = self.per_side.total()

        def under(side: int | None) -> int:
            return sum(count for short, count in self.per_side.items() if side is None or short < side)

        left_out, remaining = {}, targets
        for limit in range(1, max(self.per_exchange) + 1):
            left_out[limit] = remaining = remaining - self.per_exchange[limit - 1]
        bins = zip(SIZE_EDGES, (*SIZE_EDGES[1:], None), strict=True)
        return DataAudit(
            records=len(samples),
            targets=targets,
            targets_per_record=dict(sorted(self.per_record.items())),
            target_sizes=[SizeBin(start, end, under(end) - under(start)) for start, end in bins],
            under_cell={cell: under(cell) for cell in CELLS},
            left_out=left_out,
            findings={
                "duplicate_records": self.duplicates,
                "conflicting_boxes": self._conflicts(samples),
                "blank_boxes": self.blank,
                "clicks_outside": self.outside,
            },
        )

    def _conflicts(self, samples: IndexedJsonl[Sample]) -> Finding:
        """Instructions that have, on one screenshot, boxes more than a pixel apart."""
        _, firsts, question = np.unique(self.questions, return_index=True, return_inverse=True)
        first, pixels = firsts[question], np.asarray(self.pixels).reshape(-1, 4)
        repeats = np.flatnonzero(first != np.arange(len(first)))
        differing = repeats[np.abs(pixels[repeats] - pixels[first[repeats]]).max(axis=1) > 1]
        seconds = np.sort(differing[np.unique(question[differing], return_index=True)[1]])
        finding = Finding(len(seconds))
        for second in seconds[:SHOWN]:
            one, other = (
                _case(samples[self.places[2 * at]], self.places[2 * at + 1]) for at in (second, first[second])
            )
            finding.examples.append(
                msgspec.structs.replace(one, boxes=other.boxes + one.boxes, other_record=other.record)
            )
        return finding


def _case(sample: Sample, turn: int, click: Point | None = None, other_record: int | None = None) -> Case:
    instruction = next(one.parts[0] for one in sample.turns[turn::-1] if one.role == "user").strip()
    box = sample.turns[turn].box
    return Case(sample.record, sample.image, instruction, [box] if box else [], click, other_record)


def _note(finding: Finding, case: Case) -> None:
    finding.count += 1
    if len(finding.examples) < SHOWN:
        finding.examples.append(case)
