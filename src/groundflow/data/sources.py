"""Where a verified source's files are."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class SourceFiles:
    name: str
    samples: Path
    """Its `samples.jsonl`."""
    images: Path
