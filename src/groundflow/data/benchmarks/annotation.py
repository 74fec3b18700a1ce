"""What a layout's reader gives, before any image is opened."""

from dataclasses import dataclass
from pathlib import Path
from sys import float_info
from typing import Annotated, Any, Protocol

import msgspec

from groundflow.config.data import Convention
from groundflow.data.boxes import Size, rescale
from groundflow.data.examples import Target

Finite = Annotated[float, msgspec.Meta(ge=-float_info.max, le=float_info.max)]
FiniteBox = tuple[Finite, Finite, Finite, Finite]
Side = Annotated[int, msgspec.Meta(gt=0, lt=2**31)]


@dataclass
class Annotation:
    id: str | int | None
    image: str
    size: Size | None
    instruction: str
    target: Target | None
    convention: Convention
    """Of the target's box."""
    groups: dict[str, list[str]]

    def target_in_pixels(self, size: Size) -> Target | None:
        if self.target is None or self.target.box is None:
            return self.target
        return msgspec.structs.replace(self.target, box=rescale(self.target.box, self.convention, size, size))


@dataclass(frozen=True)
class Origin:
    file: Path
    images: Path
    boxes: Convention


class Reader(Protocol):
    """A module that reads one layout."""

    def fits(self, record: dict[str, Any]) -> bool:
        """Whether the record has this layout's fields."""

    def read(self, record: dict[str, Any], origin: Origin) -> list[Annotation]:
        """Raises BadRecord, or msgspec's ValidationError."""


def tables(**rows: str | None) -> dict[str, list[str]]:
    """A table for each field that the example has, led by one that crosses the first two."""
    rows = {table: row and row.strip() for table, row in rows.items()}
    (first, one), (second, other), *_ = rows.items()
    crossed = {f"{first} / {second}": [f"{one} / {other}"]} if one and other else {}
    return crossed | {table: [row] for table, row in rows.items() if row}
