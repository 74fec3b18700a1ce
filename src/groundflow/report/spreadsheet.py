"""CSV that a spreadsheet opens as it was meant: text stays text, in any language."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from io import StringIO
from pathlib import Path
from typing import Any

FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """A row's cell is empty where it has no value for the column."""
    writer = csv.writer(buffer := StringIO())
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    text = buffer.getvalue()
    # Excel reads UTF-8 only after a byte-order mark, which plain CSV readers trip on: so only where it is needed.
    path.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS):
        return "'" + value
    return f"{value:.6g}" if isinstance(value, float) else value
