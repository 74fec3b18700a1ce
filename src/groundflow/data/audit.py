"""What is odd about a source's records, though not bad enough to reject them."""

from array import array
from collections import Counter
from collections.abc import Container

import msgspec
import numpy as np

from groundflow.data.jsonl import IndexedJsonl
from groundflow.data.placing import Placement
from groundflow.data.replies import Point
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

    def __init__(self) -> None:
        self.per_record: Counter[int] = Counter()
        self.duplicates, self.blank, self.outside = Finding(), Finding(), Finding()
        self.first_record: dict[int, int] = {}
        self.records = 0
        # For each label: its screenshot and instruction; its line, turn and targets; its box in pixels.
        self.questions, self.places, self.pixels = array("q"), array("I"), array("d")

    def add(self, placement: Placement, blank: Container[Box]) -> None:
        """For each line of `samples.jsonl`, in order."""
        sample = placement.sample
        self.per_record[placement.targets] += 1
        content = hash(msgspec.msgpack.encode((sample.sha256, sample.system, sample.turns)))
        if (first := self.first_record.setdefault(content, sample.record)) != sample.record:
            _note(self.duplicates, sample, placement.labels[0][0].turn, first)
        width, height = sample.width, sample.height
        for label, (x0, y0, x1, y1), targets in placement.labels:
            self.questions.append(hash((sample.sha256, label.instruction)))
            self.places.extend((self.records, label.turn, targets))
            self.pixels.extend((x0 * width, y0 * height, x1 * width, y1 * height))
            if label.box in blank:
                _note(self.blank, sample, label.turn)
        self.records += 1

    def add_strays(self, placement: Placement) -> None:
        """Also of a record that they leave without a target."""
        sample = placement.sample
        self.outside.count += len(placement.strays)
        for label, box, click in placement.strays[: SHOWN - len(self.outside.examples)]:
            self.outside.examples.append(Case(sample.record, sample.image, label.instruction, [box], click))

    def finish(self, samples: IndexedJsonl[Sample]) -> DataAudit:
        _, turns, counts = np.asarray(self.places).reshape(-1, 3).T
        pixels = np.asarray(self.pixels).reshape(-1, 4)
        short_sides, targets = (pixels[:, 2:] - pixels[:, :2]).min(axis=1) + 1e-6, int(counts.sum())

        def under(side: int | None) -> int:
            return targets if side is None else int(counts[short_sides < side].sum())

        within = np.bincount(turns // 2, counts).cumsum()[:-1]
        left_out = {limit: targets - int(kept) for limit, kept in enumerate(within, 1)}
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
                _case(samples[self.places[3 * at]], self.places[3 * at + 1]) for at in (second, first[second])
            )
            finding.examples.append(
                msgspec.structs.replace(one, boxes=other.boxes + one.boxes, other_record=other.record)
            )
        return finding


def _case(sample: Sample, turn: int, other_record: int | None = None) -> Case:
    instruction = next(one.parts[0] for one in sample.turns[turn::-1] if one.role == "user").strip()
    box = sample.turns[turn].box
    return Case(sample.record, sample.image, instruction, [box] if box else [], None, other_record)


def _note(finding: Finding, sample: Sample, turn: int, other_record: int | None = None) -> None:
    finding.count += 1
    if len(finding.examples) < SHOWN:
        finding.examples.append(_case(sample, turn, other_record))
