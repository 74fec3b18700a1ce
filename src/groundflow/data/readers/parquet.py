"""Streams a Parquet file, whose rows may hold whole screenshots."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow.parquet import ParquetFile

from groundflow.errors import UserError

ROWS_WITH_IMAGES = 8
ROWS = 1024


def parquet_batches(path: Path) -> Iterator[list[Any]]:
    with _opened(path) as file:
        rows = ROWS_WITH_IMAGES if holds_bytes(path) else ROWS
        # One reader over all the row groups would keep the buffers of each.
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(rows, [group], use_threads=False):
                yield batch.to_pylist()


def count_rows(path: Path) -> int:
    with _opened(path) as file:
        return file.metadata.num_rows


def holds_bytes(path: Path) -> bool:
    """From the footer alone. The Hub's image column has `bytes` and `path`, and either may be null throughout."""
    with _opened(path) as file:
        for number, column in enumerate(file.schema):
            if column.physical_type == "BYTE_ARRAY" and column.logical_type.type == "NONE":
                chunks = (file.metadata.row_group(group).column(number) for group in range(file.num_row_groups))
                if any(not chunk.is_stats_set or chunk.statistics.num_values for chunk in chunks):
                    return True
    return False


@contextmanager
def _opened(path: Path) -> Iterator[ParquetFile]:
    try:
        # Without a buffer size, a whole row group is read at once.
        with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"Cannot read {path} as Parquet: {error}") from None
