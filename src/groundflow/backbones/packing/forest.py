"""Several prompts packed into one sequence without padding, and who may see whom in it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from groundflow.backbones.packing.bundles import PADDING, bundle
from groundflow.backbones.packing.recurrence import PaddedRuns, behind_history, padded_runs
from groundflow.backbones.prompt import Prompt


def to_device(values: ArrayLike, device: torch.device, dtype: torch.dtype = torch.int64) -> Tensor:
    """Copies without waiting for the work that the device has queued."""
    tensor = torch.as_tensor(values, dtype=dtype)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def split(rows: Tensor, sizes: Sequence[int]) -> Sequence[Tensor]:
    """`Tensor.split` would copy the gradient even of a single part."""
    return [rows] if len(sizes) == 1 else rows.split(list(sizes))


def join(parts: Sequence[Tensor]) -> Tensor:
    """`torch.cat` would copy even a single part."""
    return parts[0] if len(parts) == 1 else torch.cat(list(parts))


class Forest:
    """Each prompt lies as its trunk and then its branches. Indices are built once, for all blocks."""

    def __init__(self, prompts: Sequence[Prompt], device: torch.device) -> None:
        self.prompts = prompts
        self.device = device
        self.lengths = [len(prompt) for prompt in prompts]
        self.starts = np.cumsum([0, *self.lengths])
        self.forks = any(prompt.branches for prompt in prompts)
        self._spaced: dict[int, Runs] = {}
        self._convolutions: dict[int, ConvolutionLayout] = {}

    @cached_property
    def image_slots(self) -> Tensor:
        slots = [prompt.image_slots + start for prompt, start in zip(self.prompts, self.starts, strict=False)]
        return to_device(np.concatenate(slots), self.device)

    @cached_property
    def layout(self) -> "AttentionLayout":
        return AttentionLayout(self)

    @cached_property
    def run_lengths(self) -> list[int]:
        return [length for prompt in self.prompts for length in prompt.run_lengths]

    @cached_property
    def trunks(self) -> "Runs":
        return Runs(self, trunks=True)

    @cached_property
    def branches(self) -> "Runs":
        return Runs(self, trunks=False)

    @cached_property
    def trunks_first(self) -> Tensor:
        return torch.cat([self.trunks.places, self.branches.places])

    def spaced_trunks(self, gap: int) -> "Runs":
        if gap not in self._spaced:
            self._spaced[gap] = Runs(self, trunks=True, gap=gap)
        return self._spaced[gap]

    def convolution_layout(self, history: int) -> "ConvolutionLayout":
        if history not in self._convolutions:
            self._convolutions[history] = ConvolutionLayout(self, history)
        return self._convolutions[history]


class Runs:
    """A forest's trunks, or its branches, taken out and laid end to end. All but the last end in `gap` more rows."""

    def __init__(self, forest: Forest, *, trunks: bool, gap: int = 0) -> None:
        owners = np.repeat(np.arange(len(forest.prompts)), [1 + len(prompt.branches) for prompt in forest.prompts])
        chosen = (np.diff(owners, prepend=-1) > 0) == trunks
        lengths = np.array(forest.run_lengths)[chosen]
        lengths[:-1] += gap
        self.lengths: list[int] = lengths.tolist()
        self.places = to_device(np.flatnonzero(chosen.repeat(forest.run_lengths)), forest.device)
        self.prompts = to_device(owners[chosen], forest.device)
        self.boundaries_on_host = torch.tensor([0, *self.lengths]).cumsum(0, dtype=torch.int32)  # As kernels need.
        self.boundaries = to_device(self.boundaries_on_host, forest.device, torch.int32)
        self._padded: dict[int, list[tuple[PaddedRuns, Tensor]]] = {}

    def padded(self, chunk: int) -> list[tuple[PaddedRuns, Tensor]]:
        """Each batch, with its places on the device."""
        if chunk not in self._padded:
            batches = padded_runs(self.lengths, chunk)
            self._padded[chunk] = [(batch, to_device(batch.places, self.places.device)) for batch in batches]
        return self._padded[chunk]


class ConvolutionLayout:
    """`sources` gathers a causal convolution's input, whose `blank` rows are zeros.

    From its output, `kept` gathers the forest's tokens, trunks first.
    """

    def __init__(self, forest: Forest, history: int) -> None:
        sources, kept = behind_history(forest.prompts, history)
        self.sources = to_device(sources.clip(0), forest.device)
        self.blank = to_device(np.flatnonzero(sources == PADDING), forest.device)
        self.kept = to_device(kept, forest.device)


class AttentionLayout:
    """A forest's tokens in the order in which attention takes them: the trunks, and then each batch of bundles."""

    def __init__(self, forest: Forest) -> None:
        device, runs = forest.device, forest.run_lengths
        # A GPU's kernel would copy a mask of any other width, in every block.
        batches = bundle(forest.prompts, key_multiple=16 if device.type == "cuda" else 1)
        in_trunk = np.array([not at for prompt in forest.prompts for at in range(len(prompt.run_lengths))]).repeat(runs)
        queries, keys = (
            np.concatenate([np.flatnonzero(in_trunk), *(rows.ravel() for rows in part)])
            for part in zip(*batches, strict=True)
        )
        self.queries, self.keys = to_device(queries.clip(0), device), to_device(keys.clip(0), device)
        # Where each of the forest's tokens is among the queries. Padding sorts first.
        self.restore = to_device(queries.argsort()[-len(in_trunk) :], device)

        run, shared = to_device(np.arange(len(runs)).repeat(runs), device), to_device(in_trunk, device, torch.bool)
        self._visible = []
        for batch in batches:
            query, key = (
                to_device(batch.queries[:, None, :, None], device),
                to_device(batch.keys[:, None, None], device),
            )
            own_so_far = (run[key] == run[query]) & (key <= query)
            self._visible.append((key != PADDING) & (shared[key] | own_so_far))
        self._masks: dict[torch.dtype, list[Tensor]] = {}

    def masks(self, dtype: torch.dtype) -> list[Tensor]:
        """For each batch, [bundles, 1, queries, keys], to be added. All blocks share them; booleans they would copy."""
        if dtype not in self._masks:
            self._masks[dtype] = [torch.where(each, 0.0, -torch.inf).to(dtype) for each in self._visible]
        return self._masks[dtype]
