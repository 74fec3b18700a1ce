"""The token grid of a screenshot, and the forms that the screenshot takes on its way through a backbone."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Grid:
    """Visual tokens, row by row, over the whole screenshot. A frame is a tile, or all of it."""

    rows: int
    cols: int
    frame_rows: int
    frame_cols: int

    @property
    def tokens(self) -> int:
        return self.rows * self.cols

    @property
    def frame_tokens(self) -> int:
        return self.frame_rows * self.frame_cols

    @property
    def frames(self) -> int:
        return self.tokens // self.frame_tokens

    @property
    def frame_layout(self) -> tuple[int, int]:
        return self.rows // self.frame_rows, self.cols // self.frame_cols

    def stitch_order(self) -> NDArray[np.int64]:
        """For each token of the grid, its place among tokens that are listed frame by frame."""
        by_frame = np.arange(self.tokens).reshape(*self.frame_layout, self.frame_rows, self.frame_cols)
        return by_frame.transpose(0, 2, 1, 3).ravel()

    def transforms(self, width: int, height: int) -> NDArray[np.float32]:
        """[frames, 2, 3]: from (x, y, 1) on the screenshot to (column, row) within each frame."""
        scale_x, scale_y = self.cols / width, self.rows / height
        return np.array(
            [
                [[scale_x, 0, -col * self.frame_cols], [0, scale_y, -row * self.frame_rows]]
                for row, col in np.ndindex(self.frame_layout)
            ],
            dtype=np.float32,
        )


@dataclass
class Pixels:
    """A resized screenshot. It stays in bytes until it is on the device: a quarter of the traffic of FP32."""

    rgb: Tensor
    """uint8 [height, width, 3], or [time steps, height, width, 3] from a clip."""
    grid: Grid


@dataclass
class Vision:
    features: Tensor
    """[tokens, hidden size], in the grid's order."""
    deepstack: tuple[Tensor, ...] = ()
    """Further features, of which level i is added to the image's states after language block i."""
