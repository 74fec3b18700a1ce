"""The last stage of a source: sets bad records aside, samples the rest, and sums up."""

import hashlib
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from random import Random

import msgspec
from tqdm import tqdm

from groundflow.cache.digests import sha256_file
from groundflow.config.data import SourceSettings
from groundflow.data.audit import Auditor
from groundflow.data.boxes import BadRecord, Size, check_convention, unit_box
from groundflow.data.fingerprints import Fingerprint
from groundflow.data.inspection import MISSING, Inspected
from groundflow.data.jsonl import IndexedJsonl, iter_jsonl, write_index, write_json, write_jsonl
from groundflow.data.records import Parsed, parse_record
from groundflow.data.samples import Box, Sample
from groundflow.errors import UserError

SHOWN = 5
CONVENTION_SAMPLE = 5000  # records


class Rejection(msgspec.Struct):
    record: int
    reason: str


class Summary(msgspec.Struct):
    version: int = 1
    records: int = 0
    kept: int = 0
    rejected: int = 0
    targets: int = 0
    """In the kept records."""
    sampled: int = 0
    """The kept records that `sampling_strategy` chooses. Training sees these."""
    sampled_targets: int = 0
    screenshots: int = 0
    """Distinct files among the sampled records."""
    clipped_boxes: int = 0
    reasons: dict[str, int] = {}
    digests: dict[str, str] = {}


def finish_source(
    name: str, settings: SourceSettings, records: Path, index: Path, shards: list[Path], out: Path
) -> None:
    lines = IndexedJsonl(records, msgspec.Raw, index)
    images = {found.image: found for shard in shards for found in iter_jsonl(shard / "images.jsonl", Inspected)}
    _check_images_resolve(name, settings.images, images)
    tolerance = min(settings.max_rejected, 0.5)
    check_convention(_some_boxes(lines, settings.images, images), settings.boxes, tolerance, f"source {name!r}")

    chosen = sampled_numbers(settings.sampling_strategy, len(lines))
    summary, auditor = Summary(records=len(lines)), Auditor(settings.boxes)
    rejections: list[Rejection] = []
    used: dict[str, Fingerprint | None] = {}

    def samples() -> Iterator[Sample]:
        for number, line in enumerate(tqdm(lines, f"Checking {name}")):
            try:
                parsed = parse_record(line, settings.images)
                found = _inspected(images, parsed.image)
                sample, clipped = _sample(number, parsed, found, settings)
            except BadRecord as error:
                rejections.append(Rejection(number, str(error)))
                continue
            targets = sum(len(label.clicks) for label in parsed.labels)
            summary.kept += 1
            summary.targets += targets
            summary.clipped_boxes += clipped
            if number in chosen:
                summary.sampled += 1
                summary.sampled_targets += targets
                used.setdefault(sample.sha256, found.fingerprint)
                auditor.add(sample, parsed.labels, found.blank)
                yield sample

    write_jsonl(out / "samples.jsonl", samples())
    write_index(out / "samples.jsonl")
    write_jsonl(out / "rejected.jsonl", rejections)
    summary.rejected, summary.screenshots = len(rejections), len(used)
    summary.reasons = dict(Counter(rejection.reason.partition(":")[0] for rejection in rejections).most_common())
    _check_rejections(name, settings, summary, rejections, out / "rejected.jsonl")

    summary.digests = {
        "records": sha256_file(records),
        "samples": sha256_file(out / "samples.jsonl"),
        "images": hashlib.sha256("".join(sorted(used)).encode()).hexdigest(),
    }
    write_jsonl(out / "fingerprints.jsonl", used.values())
    write_json(out / "audit.json", auditor.finish(IndexedJsonl(out / "samples.jsonl", Sample)))
    write_json(out / "summary.json", summary)


def sampled_numbers(strategy: str, records: int) -> Collection[int]:
    """Chosen among all records, as the reference chooses, so mending a bad record moves no other in or out."""
    if strategy == "all":
        return range(records)
    kind, amount = strategy.split(":")
    count = min(records, math.ceil(Fraction(amount[:-1]) * records / 100) if amount.endswith("%") else int(amount))
    if kind == "random":
        return set(Random(0).sample(range(records), count))
    return range(count) if kind == "first" else range(records - count, records)


def _sample(number: int, parsed: Parsed, found: Inspected, settings: SourceSettings) -> tuple[Sample, int]:
    """The sample, and how many of its boxes were clipped."""
    if not (image := found.fingerprint):
        raise BadRecord(f"{MISSING}: {found.image}" if found.problem == MISSING else f"{found.problem} ({found.image})")
    clipped = 0
    for label in parsed.labels:
        box, was_clipped = unit_box(label.box, settings.boxes, (image.width, image.height))
        parsed.turns[label.turn] = msgspec.structs.replace(parsed.turns[label.turn], box=box)
        clipped += was_clipped
    return Sample(number, image.image, image.sha256, image.width, image.height, parsed.turns, parsed.system), clipped


def _inspected(images: Mapping[str, Inspected], name: str) -> Inspected:
    if name not in images:
        raise UserError(
            f"{name} was not among the images that were verified: their folder has moved, and records name it in full. "
            "Give each folder under results/jobs/verify_images/<source>/ to `groundflow gc --forget`, and run again."
        )
    return images[name]


def _some_boxes(
    lines: IndexedJsonl[msgspec.Raw], folder: Path, images: Mapping[str, Inspected]
) -> Iterator[tuple[Box, Size]]:
    for number in range(0, len(lines), len(lines) // CONVENTION_SAMPLE + 1):
        with suppress(BadRecord):
            parsed = parse_record(lines[number], folder)
            if image := _inspected(images, parsed.image).fingerprint:
                yield from ((label.box, (image.width, image.height)) for label in parsed.labels)


def _check_images_resolve(name: str, folder: Path, images: Mapping[str, Inspected]) -> None:
    if images and all(found.problem == MISSING for found in images.values()):
        tried = "".join(f"\n  {folder.absolute() / image}" for image in sorted(images)[:SHOWN])
        raise UserError(
            f"None of the {len(images):,} images of source {name!r} was found. Set `images` to the folder that "
            f"the records' paths start at. Paths tried include:{tried}"
        )


def _check_rejections(
    name: str, settings: SourceSettings, summary: Summary, rejections: list[Rejection], file: Path
) -> None:
    share = summary.rejected / summary.records
    if share > settings.max_rejected or not summary.kept:
        counts = ", ".join(f"{kind} ({count:,})" for kind, count in summary.reasons.items())
        examples = "".join(f"\n  record {one.record}: {one.reason[:300]}" for one in rejections[:SHOWN])
        remedy = f"Mend them, or raise `max_rejected` from {settings.max_rejected:g}" if summary.kept else "Mend them"
        raise UserError(
            f"Source {name!r} has {summary.rejected:,} bad records of {summary.records:,} ({share:.1%}): {counts}."
            f"{examples}\n{remedy}. All are listed in {file}"
        )
    if not summary.sampled:
        raise UserError(f"`sampling_strategy: {settings.sampling_strategy}` leaves source {name!r} no good record.")
