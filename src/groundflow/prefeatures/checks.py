"""What makes one stored entry fit to train on."""

from collections.abc import Iterator

import torch
from torch import Tensor

from groundflow.backbones.grid import Grid
from groundflow.prefeatures.schema import Entry, Fields, grid_positions

GEOMETRY = ("frame_indices", "transforms", "positions")

Fault = tuple[str, str]
"""A field, and what is wrong with it."""


def faults(entry: Entry, fields: Fields, grid: Grid, rows: dict[str, int], hidden: int) -> Iterator[Fault]:
    """`rows` names the features that were asked for, with their lengths. Each check relies on those before it."""
    for field in [*rows, *GEOMETRY]:
        if field not in fields:
            yield field, "the tensor is missing"
    for field in sorted(fields.keys() - {*rows, *GEOMETRY}):
        yield field, "this tensor was not asked for"
    for field, count in rows.items():
        for fault in _feature_faults(fields[field], count, hidden, grid, per_token=field not in ("text", "queries")):
            yield field, fault
    if Grid(*entry.grid) != grid:
        yield "grid", f"{Grid(*entry.grid)} is recorded, but the screenshot makes {grid}"
    yield from _frame_faults(fields["frame_indices"], fields["transforms"], entry.frames, grid)
    positions = fields["positions"]
    if positions.dtype != torch.int64 or positions.shape != (grid.tokens, 2):
        yield "positions", f"they are {_described(positions)}, not int64 {[grid.tokens, 2]}"
    if positions[0].any():
        yield "positions", f"they start at {positions[0].tolist()}, not at zero"
    if not positions.equal(grid_positions(grid)):
        yield "positions", "they do not run through the grid row by row"


def _feature_faults(features: Tensor, count: int, hidden: int, grid: Grid, *, per_token: bool) -> Iterator[str]:
    if features.dtype != torch.bfloat16:
        yield f"it is {features.dtype}, not BF16"
    if features.ndim != 2 or features.shape[1] != hidden:
        yield f"its shape is {list(features.shape)}, not [tokens, {hidden}]"
    # One pass answers both: a row's largest magnitude is finite, and is zero only for padding.
    peaks = features.abs().amax(dim=1)
    if not peaks.isfinite().all():
        yield "it has values that are not finite"
    if not peaks.all():
        yield f"it stores padding: {int((peaks == 0).sum())} rows of zeros"
    if per_token and len(features) % grid.frame_tokens:
        yield f"{len(features)} tokens are not whole frames of {grid.frame_tokens}"
    if len(features) != count:
        yield f"it has {len(features)} tokens, but the {'grid' if per_token else 'prompt'} has {count}"


def _frame_faults(indices: Tensor, transforms: Tensor, recorded: int, grid: Grid) -> Iterator[Fault]:
    if indices.dtype != torch.int64 or indices.ndim != 1:
        yield "frame_indices", f"they are {_described(indices)}, not int64 [frames]"
    if (indices < 0).any():
        yield "frame_indices", "some are negative"
    if (indices.diff() <= 0).any():
        yield "frame_indices", "they are not strictly increasing"
    if not recorded == len(indices) == grid.frames:
        yield "frames", f"{recorded} are recorded, {len(indices)} are stored, and the grid has {grid.frames}"
    if transforms.dtype != torch.float32 or transforms.shape != (recorded, 2, 3):
        yield "transforms", f"they are {_described(transforms)}, not float32 {[recorded, 2, 3]}"
    if not transforms.isfinite().all():
        yield "transforms", "they have values that are not finite"


def _described(tensor: Tensor) -> str:
    return f"{str(tensor.dtype).removeprefix('torch.')} {list(tensor.shape)}"
