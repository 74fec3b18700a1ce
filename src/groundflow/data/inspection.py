"""Hashes and decodes screenshots, and remembers the results so that a rerun touches only changed files."""

import hashlib
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
from tqdm import tqdm

from groundflow.cache.digests import Stamp, is_settled, stamp
from groundflow.cache.files import write_atomically
from groundflow.config.data import Convention
from groundflow.data.blank import blank_boxes
from groundflow.data.fingerprints import Fingerprint, fingerprint
from groundflow.data.images import MAX_ASPECT_RATIO, decode_image, read_header
from groundflow.data.names import LEADS_OUT, is_upload, on_disk, relative_name
from groundflow.data.samples import Box
from groundflow.errors import UserError

# Images are dealt by name into buckets: the unit of sharding, of a thread's work, and of saved progress.
BUCKETS = 256
MISSING = "missing image"


class Inspected(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    image: str
    """As the records spell it. The fingerprint has the file's own name."""
    fingerprint: Fingerprint | None = None
    """None where there is a problem."""
    problem: str = ""
    blank: tuple[Box, ...] = ()
    """Those of its boxes that hold nothing to see."""
    orientation: int = 1
    """EXIF's. The fingerprint is of the image as it is once turned."""
    moved_from: str = ""
    """Where the records name it by a full path that is not in the images folder: the folder that it was in."""


class Marked(msgspec.Struct, gc=False):
    """The boxes on one image, as one flat run of numbers."""

    convention: Convention = "xyxy-unit"
    numbers: Sequence[float] = ()


class _Memory(msgspec.Struct, gc=False, array_like=True):
    stamp: Stamp | None
    sha256: str
    boxes_digest: bytes
    result: Inspected
    has_orientation: bool = False
    """Release 0.1.0 did not note it."""


def bucket_of(folder: Path, image: str) -> int:
    """By its path in the folder, which stays when the folder moves."""
    return zlib.crc32((relative_name(folder, image)[0] or image).encode()) % BUCKETS


def inspect_images(folder: Path, marked: Mapping[str, Marked], workers: int, memo: Path) -> Iterator[list[Inspected]]:
    """Yields bucket by bucket. `marked` holds each image's name."""
    buckets = defaultdict(list)
    for image in marked:
        buckets[bucket_of(folder, image)].append(image)

    def inspect_bucket(bucket: int) -> list[Inspected]:
        file = memo / f"{bucket}.msgpack"
        before, results = _recall(file), []
        # What is known of a missing image is kept, so that a mistyped folder does not cost a second decoding.
        after = dict(before)

        def remembered(name: str, image: str) -> Inspected:
            after[name] = _inspect(folder, name, marked[image], before.get(name))
            return after[name].result

        for image in sorted(buckets[bucket]):
            results.append(_find(folder, image, remembered))
            bar.update()
        if after != before:
            write_atomically(file, msgspec.msgpack.encode(after))
        return results

    # Pillow and hashlib release the GIL.
    with tqdm(desc="Verifying images", total=len(marked)) as bar, ThreadPoolExecutor(workers) as pool:
        yield from pool.map(inspect_bucket, sorted(buckets))


def glance_at_images(folder: Path, images: Iterable[str]) -> list[Inspected]:
    """From their headers alone, so a file that is cut short passes. Its name stands in for its digest."""

    def glance(name: str, image: str) -> Inspected:
        try:
            size, orientation = read_header((folder / name).read_bytes())
        except Exception as error:  # each of Pillow's readers fails in its own way
            return Inspected(name, problem=f"undecodable image: {type(error).__name__}")
        return Inspected(name, Fingerprint(name, name, *size, b"", 0), orientation=orientation)

    return [_find(folder, image, glance) for image in images]


def by_name(results: Iterable[Inspected]) -> dict[str, Inspected]:
    """Takes back each match of a name to a file that could be another screenshot of the same name."""
    found = {one.image: one for one in results}
    folders = Counter(one.moved_from for one in found.values() if one.problem != LEADS_OUT)
    uploads = Counter(one.fingerprint.image for one in found.values() if one.fingerprint and is_upload(one.image))
    for image, one in found.items():
        # Images move as a folder: one that comes alone from elsewhere only shares its name with ours.
        if one.moved_from and 2 * folders[one.moved_from] <= folders.total():
            found[image] = Inspected(image, problem=LEADS_OUT)
        elif one.fingerprint and uploads[one.fingerprint.image] > 1 and is_upload(image):
            found[image] = Inspected(
                image, problem=f"ambiguous image: several uploads are named {one.fingerprint.image}"
            )
    return found


def _find(folder: Path, image: str, inspect: Callable[[str, str], Inspected]) -> Inspected:
    relative, moved_from = relative_name(folder, image)
    if relative is None:
        return Inspected(image, problem=LEADS_OUT)
    if not (name := on_disk(folder, relative)):
        return Inspected(image, problem=MISSING)
    return msgspec.structs.replace(inspect(name, image), image=image, moved_from=moved_from)


def _recall(file: Path) -> dict[str, _Memory]:
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=dict[str, _Memory])
    except (FileNotFoundError, msgspec.DecodeError):
        return {}


def _inspect(folder: Path, image: str, marked: Marked, known: _Memory | None) -> _Memory:
    path = folder / image
    boxes_digest = hashlib.sha256(marked.convention.encode() + np.asarray(marked.numbers, float).tobytes()).digest()
    if known and known.boxes_digest != boxes_digest:
        known = None
    try:
        seen = stamp(path)
        if known and known.stamp == seen and known.has_orientation:
            return known
        settled = is_settled(seen)
        data = path.read_bytes()
    except OSError as error:
        # Not the record's fault, and perhaps gone by the next run: it must not be stored as a rejection.
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    sha256 = hashlib.sha256(data).hexdigest()
    result = known.result if known and known.sha256 == sha256 else _look(image, sha256, data, marked)
    if result.fingerprint and (orientation := read_header(data)[1]) != 1:
        # Which region a box covers depends on the frame that it was drawn in.
        result = msgspec.structs.replace(result, orientation=orientation, blank=())
    return _Memory(seen if settled else None, sha256, boxes_digest, result, has_orientation=True)


def _look(name: str, sha256: str, data: bytes, marked: Marked) -> Inspected:
    try:
        image = decode_image(data)
    except UserError as error:
        return Inspected(name, problem=str(error))
    if max(image.size) > MAX_ASPECT_RATIO * min(image.size):
        return Inspected(name, problem=f"aspect ratio over {MAX_ASPECT_RATIO}: {image.width} x {image.height} pixels")
    return Inspected(
        name, fingerprint(name, sha256, image), blank=blank_boxes(image, marked.numbers, marked.convention)
    )
