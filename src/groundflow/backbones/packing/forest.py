"""Several prompts packed into one sequence without padding, and who may see whom in it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from groundflow.backbones.prompt import Prompt


def to_device(values: ArrayLike, device: torch.device, dtype: torch.dtype = torch.int64) -> Tensor:
    """Copies without waiting for the work that the device has queued."""
    tensor = torch.as_tensor(values, dtype=dtype)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


class Forest:
    """Each prompt lies as its trunk and then its branches. Indices are built once, for all blocks."""

    def __init__(self, prompts: Sequence[Prompt], device: torch.device) -> None:
        self.prompts = prompts
        self.device = device
        self.lengths = [len(prompt) for prompt in prompts]
        self.starts = np.cumsum([0, *self.lengths])
        self.forks = any(prompt.branches for prompt in prompts)

    @cached_property
    def boundaries(self) -> Tensor:
        return to_device(self.starts, self.device, torch.int32)

    @cached_property
    def image_slots(self) -> Tensor:
        slots = [prompt.image_slots + start for prompt, start in zip(self.prompts, self.starts, strict=False)]
        return to_device(np.concatenate(slots), self.device)

    @cached_property
    def branch_masks(self) -> list[Tensor]:
        """For each prompt, [branch tokens, all its tokens]: a branch sees the trunk, and itself so far."""
        masks = []
        for prompt in self.prompts:
            trunk, runs = len(prompt.trunk), prompt.run_lengths
            run = to_device(np.repeat(np.arange(len(runs)), runs), self.device)
            place = torch.arange(len(prompt), device=self.device)
            masks.append((run == 0) | ((run[trunk:, None] == run) & (place <= place[trunk:, None])))
        return masks

    @cached_property
    def run_lengths(self) -> list[int]:
        return [length for prompt in self.prompts for length in prompt.run_lengths]

    @cached_property
    def trunks(self) -> "Runs":
        return Runs(self, trunks=True)

    @cached_property
    def branches(self) -> "Runs":
        return Runs(self, trunks=False)


class Runs:
    """A forest's trunks, or its branches, taken out and laid end to end."""

    def __init__(self, forest: Forest, *, trunks: bool) -> None:
        owners = np.repeat(np.arange(len(forest.prompts)), [1 + len(prompt.branches) for prompt in forest.prompts])
        chosen = (np.diff(owners, prepend=-1) > 0) == trunks
        self.lengths: list[int] = np.array(forest.run_lengths)[chosen].tolist()
        self.places = to_device(np.flatnonzero(chosen.repeat(forest.run_lengths)), forest.device)
        self.prompts = to_device(owners[chosen], forest.device)
        self.boundaries_on_host = torch.tensor([0, *self.lengths]).cumsum(0)
        self.boundaries = to_device(self.boundaries_on_host, forest.device)
