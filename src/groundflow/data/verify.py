"""One shard of a source's verification: the index is checked, and each of the shard's images decoded."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from tqdm import tqdm

from groundflow.config.data import Convention
from groundflow.data.boxes import BadRecord, check_convention
from groundflow.data.inspection import Inspected, boxes_in, bucket_of, inspect_images
from groundflow.data.jsonl import IndexedJsonl, write_jsonl
from groundflow.data.records import image_of, parse_record

EARLY_CHECK_IMAGES = 100


def verify_images(
    records: Path,
    index: Path,
    images: Path,
    boxes: Convention,
    shard: int,
    shards: int,
    workers: int,
    memo: Path,
    out: Path,
) -> None:
    lines = IndexedJsonl(records, msgspec.Raw, index)
    if shard == 0:
        lines.check()
    numbers: dict[str, array[float]] = defaultdict(lambda: array("d"))
    for line in tqdm(lines, "Listing images"):
        # The last stage meets the same fault, and records it.
        with suppress(BadRecord):
            if bucket_of(image := image_of(line, images)) % shards == shard:
                labels = parse_record(line, images).labels
                numbers[image].extend(number for label in labels for number in label.box)

    def results() -> Iterator[Inspected]:
        for place, bucket in enumerate(inspect_images(images, numbers, boxes, workers, memo)):
            if place == 0 and len(bucket) >= EARLY_CHECK_IMAGES:
                # A bucket is a fair sample, so a plainly wrong convention need not cost hours of decoding.
                found = {result.image: result.fingerprint for result in bucket if result.fingerprint}
                sample = (
                    (box, (one.width, one.height)) for image, one in found.items() for box in boxes_in(numbers[image])
                )
                check_convention(sample, boxes, 0.5, f"the source with images in {images}")
            yield from bucket

    write_jsonl(out / "images.jsonl", results())
