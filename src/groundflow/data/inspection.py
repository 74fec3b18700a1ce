"""Hashes and decodes screenshots, and remembers the results so that a rerun touches only changed files."""

import hashlib
import math
import os
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image
from tqdm import tqdm

from groundflow.cache.digests import Stamp, is_settled, stamp
from groundflow.cache.files import write_atomically
from groundflow.config.data import Convention
from groundflow.data.boxes import BadRecord, unit_box
from groundflow.data.fingerprints import Fingerprint, fingerprint
from groundflow.data.images import MAX_ASPECT_RATIO, decode_image
from groundflow.data.samples import Box
from groundflow.errors import UserError

# Images are dealt by name into buckets: the unit of sharding, of a thread's work, and of saved progress.
BUCKETS = 256
BLANK_RANGE = 6  # levels between a region's darkest and lightest pixel
MISSING = "missing image"


class Inspected(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    image: str
    """As the records spell it. The fingerprint has the file's own name."""
    fingerprint: Fingerprint | None = None
    """None where there is a problem."""
    problem: str = ""
    blank: tuple[Box, ...] = ()
    """Those of its boxes that hold nothing to see."""


class _Memory(msgspec.Struct, gc=False, array_like=True):
    stamp: Stamp | None
    sha256: str
    boxes_digest: bytes
    result: Inspected


def bucket_of(image: str) -> int:
    return zlib.crc32(image.encode()) % BUCKETS


def boxes_in(numbers: Sequence[float]) -> list[Box]:
    return list(zip(numbers[::4], numbers[1::4], numbers[2::4], numbers[3::4], strict=True))


def inspect_images(
    folder: Path, boxes: Mapping[str, Sequence[float]], convention: Convention, workers: int, memo: Path
) -> Iterator[list[Inspected]]:
    """Yields bucket by bucket. `boxes` holds each image's name, and its boxes as one flat run of numbers."""
    buckets = defaultdict(list)
    for image in boxes:
        buckets[bucket_of(image)].append(image)

    def inspect_bucket(bucket: int) -> list[Inspected]:
        file = memo / f"{bucket}.msgpack"
        before, results = _recall(file), []
        # What is known of a missing image is kept, so that a mistyped folder does not cost a second decoding.
        after = dict(before)
        for image in sorted(buckets[bucket]):
            if name := _on_disk(folder, image):
                after[name] = _inspect(folder, name, boxes[image], convention, before.get(name))
                results.append(msgspec.structs.replace(after[name].result, image=image))
            else:
                results.append(Inspected(image, problem=MISSING))
            bar.update()
        if after != before:
            write_atomically(file, msgspec.msgpack.encode(after))
        return results

    # Pillow and hashlib release the GIL.
    with tqdm(desc="Verifying images", total=len(boxes)) as bar, ThreadPoolExecutor(workers) as pool:
        yield from pool.map(inspect_bucket, sorted(buckets))


def _on_disk(folder: Path, image: str) -> str | None:
    """macOS takes an accented letter and a letter with its accent as one name, so its copies may hold either."""
    names = (image, unicodedata.normalize("NFC", image), unicodedata.normalize("NFD", image))
    # Unlike Path.is_file, this takes a name that is too long.
    return next((name for name in dict.fromkeys(names) if os.path.isfile(folder / name)), None)  # noqa: PTH113


def _recall(file: Path) -> dict[str, _Memory]:
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=dict[str, _Memory])
    except (FileNotFoundError, msgspec.DecodeError):
        return {}


def _inspect(
    folder: Path, image: str, boxes: Sequence[float], convention: Convention, known: _Memory | None
) -> _Memory:
    path = folder / image
    boxes_digest = hashlib.sha256(convention.encode() + np.asarray(boxes, float).tobytes()).digest()
    if known and known.boxes_digest != boxes_digest:
        known = None
    try:
        seen = stamp(path)
        if known and known.stamp == seen:
            return known
        settled = is_settled(seen)
        data = path.read_bytes()
    except OSError as error:
        # Not the record's fault, and perhaps gone by the next run: it must not be stored as a rejection.
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    sha256 = hashlib.sha256(data).hexdigest()
    result = known.result if known and known.sha256 == sha256 else _look(image, sha256, data, boxes, convention)
    return _Memory(seen if settled else None, sha256, boxes_digest, result)


def _look(name: str, sha256: str, data: bytes, boxes: Sequence[float], convention: Convention) -> Inspected:
    try:
        image = decode_image(data)
    except UserError as error:
        return Inspected(name, problem=str(error))
    if max(image.size) > MAX_ASPECT_RATIO * min(image.size):
        return Inspected(name, problem=f"aspect ratio over {MAX_ASPECT_RATIO}: {image.width} x {image.height} pixels")
    blank = tuple(box for box in dict.fromkeys(boxes_in(boxes)) if _is_blank(image, box, convention))
    return Inspected(name, fingerprint(name, sha256, image), blank=blank)


def _is_blank(image: Image.Image, box: Box, convention: Convention) -> bool:
    try:
        (x0, y0, x1, y1), _ = unit_box(box, convention, image.size)
    except BadRecord:
        return False
    width, height = image.size
    region = image.crop((int(x0 * width), int(y0 * height), math.ceil(x1 * width), math.ceil(y1 * height)))
    return bool(np.ptp(np.array(region.getextrema(), float), axis=1).max() <= BLANK_RANGE)
