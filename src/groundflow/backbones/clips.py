"""A video clip. Its frames pass through the vision stage as screenshots do."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite

import torch
from torch import Tensor

from groundflow.backbones.grid import Vision
from groundflow.errors import UserError


@dataclass(frozen=True, eq=False)
class Clip:
    frames: Tensor
    """uint8 [time, 3, height, width]. The count is even, as Qwen reads frames in pairs."""
    fps: float

    def __post_init__(self) -> None:
        shape, dtype = list(self.frames.shape), self.frames.dtype
        if dtype != torch.uint8 or len(shape) != 4 or shape[1] != 3 or 0 in shape or shape[0] % 2:
            raise UserError(f"A clip must be uint8 [an even count of frames, 3, height, width], not {dtype} {shape}.")
        if not (isfinite(self.fps) and self.fps > 0):
            raise UserError(f"A clip's frame rate must be positive, not {self.fps}.")

    @property
    def size(self) -> tuple[int, int]:
        return self.frames.shape[3], self.frames.shape[2]


def joined(parts: Sequence[Vision]) -> Vision:
    levels = zip(*(part.deepstack for part in parts), strict=True)
    return Vision(torch.cat([part.features for part in parts]), tuple(torch.cat(level) for level in levels))
