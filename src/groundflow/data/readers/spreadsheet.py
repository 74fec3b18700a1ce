"""Reads CSV as spreadsheets save it: any usual separator, with a title above the header and empty rows."""

import csv
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from groundflow.data.readers.stream import MAX_RECORD_BYTES
from groundflow.errors import UserError

SEPARATORS = ",;\t|"
HEADER_LINES = 30
ROWS = 1024


def csv_batches(path: Path, columns: Mapping[str, bool]) -> Iterator[list[Any]]:
    """Cells stay text, and an empty one is None. `columns` are those wanted, and whether each is a number."""
    rows = _rows(path, columns)
    try:
        while batch := list(islice(rows, ROWS)):
            yield batch
    except UnicodeDecodeError:
        raise UserError(f"Cannot read {path}: it is not UTF-8. In a spreadsheet, save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def _rows(path: Path, columns: Mapping[str, bool]) -> Iterator[dict[str, str | None]]:
    names = {_plain(name): name for name in columns}
    csv.field_size_limit(MAX_RECORD_BYTES)
    with path.open(encoding="utf-8-sig", newline="") as file:
        skipped, separator = _find_header(list(islice(file, HEADER_LINES)), names)
        file.seek(0)
        reader = csv.reader(islice(file, skipped, None), delimiter=separator, skipinitialspace=True)
        try:
            titles = next(reader, [])
            header = [names.get(_plain(title), title.strip()) for title in titles]
            if twice := [name for name in names.values() if header.count(name) > 1]:
                raise csv.Error(f"two columns are named {twice[0]!r}. Rename one")
            for cells in reader:
                if any(cell.strip() for cell in cells[len(header) :]):
                    raise csv.Error(f"it has more cells than the header. Quote each cell that holds {separator!r}")
                # Files that were joined repeat their header.
                if any(cell.strip() for cell in cells) and cells != titles:
                    cells += [""] * (len(header) - len(cells))
                    row = {name: cell.strip() or None for name, cell in zip(header, cells, strict=False) if name}
                    if separator == ";":
                        row |= {name: _decimal(cell) for name, cell in row.items() if cell and columns.get(name)}
                    yield row
        except csv.Error as error:
            raise UserError(f"Cannot read {path} as CSV: at line {skipped + reader.line_num}: {error}.") from None


def _decimal(cell: str) -> str:
    """Where semicolons separate the cells, a spreadsheet writes 1.2 as 1,2 and may write 1200 as 1.200."""
    if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell):
        raise csv.Error(
            f"the point in {cell!r} may mark decimals or thousands. Save the numbers without a thousands separator, "
            "and with a comma before any decimals"
        )
    return cell if "." in cell else cell.replace(",", ".")


def _find_header(lines: list[str], names: Collection[str]) -> tuple[int, str]:
    """The first line with the most of the wanted names, or else with the most cells; and its separator."""
    best, found = (0, 0), (0, SEPARATORS[0])
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            cells = [_plain(cell) for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
            wanted = len(set(cells).intersection(names))
            filled = sum(map(bool, cells))
            # A header names no column with a number, and a row of data may hold a word such as `image`.
            is_data = any(cell.lstrip("[(-")[:1].isdigit() for cell in cells) and wanted < 2
            if not is_data and (score := (wanted * (filled > 1), filled)) > best:
                best, found = score, (number, separator)
    return found


def _plain(title: str) -> str:
    return "_".join(title.casefold().split())
