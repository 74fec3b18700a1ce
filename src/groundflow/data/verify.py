"""One shard of a source's verification: the index is checked, and each of the shard's images decoded."""

from array import array
from collections.abc import Iterator
from pathlib import Path

import msgspec
from tqdm import tqdm

from groundflow.config.data import Convention
from groundflow.data.blank import boxes_in
from groundflow.data.boxes import DEFAULT_CONVENTION, BadRecord
from groundflow.data.conventions import check_boxes
from groundflow.data.inspection import Inspected, Marked, bucket_of, inspect_images
from groundflow.data.jsonl import IndexedJsonl, write_jsonl
from groundflow.data.records import image_of, parse_record

EARLY_CHECK_IMAGES = 100


def verify_images(
    records: Path,
    index: Path,
    images: Path,
    boxes: Convention | None,
    shard: int,
    shards: int,
    workers: int,
    memo: Path,
    out: Path,
    points: bool = False,
    insist: bool = False,
) -> None:
    """With `points`, a reply needs no box."""
    lines = IndexedJsonl(records, msgspec.Raw, index)
    if shard == 0:
        lines.check()
    marked: dict[str, Marked] = {}
    for line in tqdm(lines, "Listing images"):
        try:
            if shards > 1 and bucket_of(images, image_of(line)) % shards != shard:
                continue
            parsed = parse_record(line, points)
        except BadRecord:
            continue  # the last stage meets the same fault, and records it
        convention = boxes or parsed.notes.boxes or DEFAULT_CONVENTION
        if parsed.image not in marked:
            marked[parsed.image] = Marked(convention, array("d"))
        if (one := marked[parsed.image]).convention == convention:
            for label in parsed.labels:
                one.numbers.extend(label.box or ())  # type: ignore[attr-defined]

    def results() -> Iterator[Inspected]:
        for place, bucket in enumerate(inspect_images(images, marked, workers, memo)):
            if place == 0 and len(bucket) >= EARLY_CHECK_IMAGES and not insist:
                # A bucket is a fair sample, so a plainly wrong convention need not cost hours of decoding.
                sample = (
                    (marked[one.image].convention, (box, (one.fingerprint.width, one.fingerprint.height)))
                    for one in bucket
                    if one.fingerprint and one.orientation == 1
                    for box in boxes_in(marked[one.image].numbers)
                )
                check_boxes(sample, 0.5, f"the source with images in {images}", strict=False)
            yield from bucket

    write_jsonl(out / "images.jsonl", results())
