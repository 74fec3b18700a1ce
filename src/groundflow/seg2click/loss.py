"""Half BCE and half Dice, taken from a box's edges without building its mask."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import softplus

from groundflow.data.samples import Box


def pixel_bounds(boxes: Sequence[Box], width: int, height: int) -> NDArray[np.int64]:
    """x0, y0, x1, y1 of the pixels whose area overlaps each box, the ends excluded. Each has at least one."""
    size = np.array([width, height])
    corners = np.asarray(boxes, dtype=np.float64).reshape(-1, 2, 2) * size
    first = np.floor(corners[:, 0]).clip(0, size - 1)
    return np.hstack([first, np.ceil(corners[:, 1]).clip(first + 1, size)]).astype(np.int64)


def mask_losses(logits: Tensor, bounds: Tensor, location_weight: float = 0.0) -> Tensor:
    """One loss for each query.

    The location term is the divergence of a softmax over the screen from an even spread over the box. An empty mask
    does not lower it, and its gradient is as large for a small target as for a large one.
    """
    logits = logits.float()
    _, height, width = logits.shape
    x0, y0, x1, y1 = bounds[:, :, None].unbind(1)
    xs, ys = torch.arange(width, device=logits.device), torch.arange(height, device=logits.device)
    columns, rows = (x0 <= xs) & (xs < x1), (y0 <= ys) & (ys < y1)

    def total(values: Tensor) -> Tensor:
        return values.sum(2).sum(1)

    def inside(values: Tensor) -> Tensor:
        return ((values * columns[:, None]).sum(2) * rows).sum(1)

    probabilities = logits.sigmoid()
    everywhere, in_box = total(softplus(logits)), inside(logits)
    cross_entropy = (everywhere - in_box) / (height * width)
    area = ((x1 - x0) * (y1 - y0))[:, 0]
    dice = 1 - (2 * inside(probabilities) + 1) / (total(probabilities) + area + 1)
    losses = (cross_entropy + dice) / 2
    if location_weight:
        losses = losses + location_weight * (logits.flatten(1).logsumexp(1) - in_box / area - area.log())
    return losses
