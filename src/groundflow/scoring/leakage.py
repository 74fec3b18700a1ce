"""Finds a benchmark's screenshots among a source's, by their pixels."""

from collections import defaultdict
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from groundflow.data.fingerprints import THUMBNAIL_TOLERANCE, Fingerprint, look_alike
from groundflow.data.images import open_image
from groundflow.data.jsonl import iter_jsonl, read_jsonl, write_json

# A corpus may hold thousands of nearly empty pages of one size. Only the nearest are opened.
CANDIDATES = 8
TRAINED_MODEL_FILES = ("phase1_mask_decoder.json", "groundflow_prompt.json")


class Match(msgspec.Struct, frozen=True):
    image: str
    sha256: str
    training_image: str
    exact: bool
    """False where the two differ as a lossy copy does."""


class Leaks(msgspec.Struct, kw_only=True):
    version: int = 1
    screenshots: int
    matches: list[Match]


def find_leaks(benchmark: Path, benchmark_images: Path, source: Path, source_images: Path, out: Path) -> None:
    """`benchmark` and `source` are the folders that hold their `fingerprints.jsonl`."""
    screenshots = read_jsonl(benchmark / "fingerprints.jsonl", Fingerprint)
    sizes = {(one.width, one.height) for one in screenshots}
    by_size = defaultdict(list)
    for one in iter_jsonl(source / "fingerprints.jsonl", Fingerprint):
        if (one.width, one.height) in sizes:
            by_size[one.width, one.height].append(one)
    indexes = {size: _ThumbnailIndex(found) for size, found in by_size.items()}

    matches = []
    for one in tqdm(screenshots, "Looking for leaked screenshots"):
        index = indexes.get((one.width, one.height))
        if index and (match := _confirm(one, benchmark_images, index.nearest(one), source_images)):
            matches.append(match)
    matches.sort(key=lambda match: match.image)
    write_json(out / "leaks.json", Leaks(screenshots=len(screenshots), matches=matches))


class _ThumbnailIndex:
    """Training screenshots of one size."""

    def __init__(self, screenshots: list[Fingerprint]) -> None:
        self.screenshots = screenshots
        self.thumbnails = _levels(b"".join(one.thumbnail for one in screenshots))
        self.checksums = np.array([one.checksum for one in screenshots])
        self.brightness = self.thumbnails.mean(axis=1)

    def nearest(self, wanted: Fingerprint) -> list[Fingerprint]:
        thumbnail = _levels(wanted.thumbnail)
        near = np.flatnonzero(np.abs(self.brightness - thumbnail.mean()) <= THUMBNAIL_TOLERANCE)
        distances = np.abs(self.thumbnails[near] - thumbnail)
        close = distances.max(axis=1) <= THUMBNAIL_TOLERANCE
        near, distances = near[close], distances[close]
        order = np.lexsort((distances.sum(axis=1), self.checksums[near] != wanted.checksum))
        return [self.screenshots[place] for place in near[order[:CANDIDATES]]]


def _levels(thumbnails: bytes) -> NDArray[np.int16]:
    return np.frombuffer(thumbnails, np.uint8).reshape(-1, 64).astype(np.int16)


def _confirm(one: Fingerprint, folder: Path, candidates: list[Fingerprint], source_images: Path) -> Match | None:
    if not candidates:
        return None
    image = open_image(folder / one.image, one.sha256)
    for candidate in candidates:
        other = open_image(source_images / candidate.image, candidate.sha256)
        if look_alike(image, other):
            return Match(one.image, one.sha256, candidate.image, image.tobytes() == other.tobytes())
    return None


def is_base_model(folder: Path) -> bool:
    """False for a model that groundflow or Seg2Click has trained, which does not say what it was trained on."""
    return not any((folder / name).exists() for name in TRAINED_MODEL_FILES)
