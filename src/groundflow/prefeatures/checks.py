"""What makes one stored entry fit to train on."""

from collections.abc import Iterator

import numpy as np

from groundflow.backbones.grid import Grid
from groundflow.prefeatures.reader import Raw
from groundflow.prefeatures.schema import Entry, grid_positions

GEOMETRY = ("frame_indices", "transforms", "positions")
OF_THE_TEXT = ("text", "queries", "attention")
BF16_MAGNITUDE, BF16_INFINITY = 0x7FFF, 0x7F80
"""Without the sign bit, BF16 values are ordered as their bits are, and NaN comes after infinity."""

Shape = tuple[int, ...]
Fault = tuple[str, str]
"""A field, and what is wrong with it."""


def faults(entry: Entry, fields: dict[str, Raw], grid: Grid, shapes: dict[str, Shape]) -> Iterator[Fault]:
    """`shapes` names the features that were asked for. Each check relies on those before it."""
    for field in [*shapes, *GEOMETRY]:
        if field not in fields:
            yield field, "the tensor is missing"
    for field in sorted(fields.keys() - {*shapes, *GEOMETRY}):
        yield field, "this tensor was not asked for"
    for field, shape in shapes.items():
        for fault in _feature_faults(fields[field], shape, grid, per_token=field not in OF_THE_TEXT):
            yield field, fault
    if Grid(*entry.grid) != grid:
        yield "grid", f"{Grid(*entry.grid)} is recorded, but the screenshot makes {grid}"
    yield from _frame_faults(fields["frame_indices"], fields["transforms"], entry.frames, grid)
    positions = fields["positions"]
    if positions.dtype != "int64" or positions.values.shape != (grid.tokens, 2):
        yield "positions", f"they are {_described(positions)}, not int64 {[grid.tokens, 2]}"
    if positions.values[0].any():
        yield "positions", f"they start at {positions.values[0].tolist()}, not at zero"
    if not np.array_equal(positions.values, grid_positions(grid)):
        yield "positions", "they do not run through the grid row by row"


def _feature_faults(features: Raw, shape: Shape, grid: Grid, *, per_token: bool) -> Iterator[str]:
    if features.dtype != "bfloat16":
        yield f"it is {features.dtype}, not BF16"
    bits, count = features.values, shape[0]
    if bits.shape[1:] != shape[1:]:
        yield f"its shape is {list(bits.shape)}, not {list(shape)}"
    # One pass answers both: a row's largest magnitude is finite, and is zero only for padding.
    peaks = (bits & BF16_MAGNITUDE).max(axis=-1)
    if (peaks >= BF16_INFINITY).any():
        yield "it has values that are not finite"
    if not peaks.all():
        yield f"it stores padding: {int((peaks == 0).sum())} rows of zeros"
    if per_token and len(bits) % grid.frame_tokens:
        yield f"{len(bits)} tokens are not whole frames of {grid.frame_tokens}"
    if len(bits) != count:
        yield f"it has {len(bits)} tokens, but the {'grid' if per_token else 'prompt'} has {count}"


def _frame_faults(indices: Raw, transforms: Raw, recorded: int, grid: Grid) -> Iterator[Fault]:
    if indices.dtype != "int64" or indices.values.ndim != 1:
        yield "frame_indices", f"they are {_described(indices)}, not int64 [frames]"
    if (indices.values < 0).any():
        yield "frame_indices", "some are negative"
    if (np.diff(indices.values) <= 0).any():
        yield "frame_indices", "they are not strictly increasing"
    if not recorded == len(indices.values) == grid.frames:
        yield "frames", f"{recorded} are recorded, {len(indices.values)} are stored, and the grid has {grid.frames}"
    if transforms.dtype != "float32" or transforms.values.shape != (recorded, 2, 3):
        yield "transforms", f"they are {_described(transforms)}, not float32 {[recorded, 2, 3]}"
    if not np.isfinite(transforms.values).all():
        yield "transforms", "they have values that are not finite"


def _described(tensor: Raw) -> str:
    return f"{tensor.dtype} {list(tensor.values.shape)}"
