"""The last stage of a source: sets bad records and the holdout aside, samples the rest, and sums up."""

import hashlib
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path

import msgspec
from tqdm import tqdm

from groundflow.cache.digests import sha256_file
from groundflow.config.data import Convention, SourceSettings
from groundflow.data.audit import Auditor
from groundflow.data.boxes import BadRecord
from groundflow.data.conventions import Placed, check_boxes
from groundflow.data.files import annotation_files, images_folder, log_other_places
from groundflow.data.fingerprints import Fingerprint
from groundflow.data.inspection import MISSING, Inspected, by_name
from groundflow.data.jsonl import IndexedJsonl, iter_jsonl, write_index, write_json, write_jsonl
from groundflow.data.names import LEADS_OUT
from groundflow.data.placing import OUTSIDE, frame_of_record, place
from groundflow.data.records import parse_record
from groundflow.data.samples import Sample
from groundflow.data.sampling import Choice, is_held_out
from groundflow.data.summary import SHOWN, Rejection, Summary, check_summary, list_counts
from groundflow.errors import UserError

CONVENTION_SAMPLE = 2000  # records of each file


def finish_source(
    name: str, settings: SourceSettings, records: Path, index: Path, counts: Path, shards: list[Path], out: Path
) -> None:
    """`counts` is conversion's `files.json`."""
    log_other_places(settings.path)
    lines = IndexedJsonl(records, msgspec.Raw, index)
    images = by_name(found for shard in shards for found in iter_jsonl(shard / "images.jsonl", Inspected))
    _check_images_resolve(name, settings, images)
    if not settings.insist:
        _check_conventions(name, settings, lines, msgspec.json.decode(counts.read_bytes()), images)

    choice, summary, auditor = Choice(settings.sampling_strategy, len(lines)), Summary(records=len(lines)), Auditor()
    blank = {image: set(found.blank) for image, found in images.items() if found.blank}
    rejections: list[Rejection] = []
    dropped: list[Rejection] = []
    used: dict[str, Fingerprint | None] = {}
    held: dict[str, Fingerprint | None] = {}
    encode, points = msgspec.json.Encoder().encode, settings.point_radius is not None
    with (out / "samples.jsonl").open("wb") as samples, (out / "holdout.jsonl").open("wb") as holdout:
        for number, line in enumerate(tqdm(lines, f"Checking {name}")):
            try:
                parsed = parse_record(line, points)
                placement = place(number, parsed, images[parsed.image], settings)
                if placement.strays:
                    auditor.add_strays(placement)
                if not placement.targets:
                    raise BadRecord(f"{OUTSIDE}: {list(parsed.labels[0].clicks[0])} is not in {parsed.labels[0].box}")
            except BadRecord as error:
                rejections.append(Rejection(number, str(error)))
                continue
            sample, fingerprint = placement.sample, images[parsed.image].fingerprint
            dropped += [Rejection(number, reason) for reason in placement.dropped]
            summary.kept += 1
            summary.targets += placement.targets
            summary.clipped_boxes += placement.clipped
            if settings.holdout and is_held_out(sample.sha256, settings.holdout):
                summary.held_out += 1
                summary.held_out_targets += placement.targets
                held.setdefault(sample.sha256, fingerprint)
                holdout.write(encode(sample) + b"\n")
                continue
            for _ in range(choice.times(number)):
                summary.sampled += 1
                summary.sampled_targets += placement.targets
                used.setdefault(sample.sha256, fingerprint)
                auditor.add(placement, blank.get(parsed.image, ()))
                samples.write(encode(sample) + b"\n")

    write_index(out / "samples.jsonl")
    write_jsonl(out / "rejected.jsonl", rejections)
    write_jsonl(out / "dropped.jsonl", dropped)
    summary.rejected, summary.screenshots = len(rejections), len(used)
    summary.reasons, summary.dropped = _by_kind(rejections), _by_kind(dropped)
    check_summary(name, settings, summary, rejections, out / "rejected.jsonl")
    if dropped:
        print(
            f"Source {name!r} has boxes or points that will not be trained on: {list_counts(summary.dropped)}.",
            file=sys.stderr,
        )

    summary.digests = {
        "records": sha256_file(records),
        "samples": sha256_file(out / "samples.jsonl"),
        "images": hashlib.sha256("".join(sorted(used)).encode()).hexdigest(),
    }
    write_jsonl(out / "fingerprints.jsonl", used.values())
    write_jsonl(out / "holdout_fingerprints.jsonl", held.values())
    write_json(out / "audit.json", auditor.finish(IndexedJsonl(out / "samples.jsonl", Sample)))
    write_json(out / "summary.json", summary)


def _by_kind(some: list[Rejection]) -> dict[str, int]:
    return dict(Counter(one.reason.partition(":")[0] for one in some).most_common())


def _check_conventions(
    name: str,
    settings: SourceSettings,
    lines: IndexedJsonl[msgspec.Raw],
    counts: list[int],
    images: Mapping[str, Inspected],
) -> None:
    """File by file, as one may be in another convention than the rest; and together, as each may be small."""

    def some_boxes(start: int, end: int) -> Iterator[tuple[Convention, Placed]]:
        for number in range(start, end, (end - start) // CONVENTION_SAMPLE + 1):
            with suppress(BadRecord):
                parsed = parse_record(lines[number], settings.point_radius is not None)
                frame = frame_of_record(parsed, images[parsed.image], settings)
                yield from ((frame.convention, (label.box or label.clicks[0], frame.size)) for label in parsed.labels)

    tolerance = min(settings.max_rejected, 0.5)
    if len(counts) > 1:
        for file, span in zip(annotation_files(settings.path), pairwise(accumulate(counts, initial=0)), strict=False):
            check_boxes(some_boxes(*span), tolerance, f"{file} in source {name!r}", strict=False)
    check_boxes(some_boxes(0, len(lines)), tolerance, f"source {name!r}", strict=False)


def _check_images_resolve(name: str, settings: SourceSettings, images: Mapping[str, Inspected]) -> None:
    if images and all(found.problem in (MISSING, LEADS_OUT) for found in images.values()):
        folder = images_folder(settings) or Path()
        tried = "".join(f"\n  {folder.absolute() / image}" for image in sorted(images)[:SHOWN])
        raise UserError(
            f"None of the {len(images):,} images of source {name!r} was found in {folder.absolute()}. Set `images` to "
            f"the folder that the records' paths are relative to. Paths tried include:{tried}"
        )
