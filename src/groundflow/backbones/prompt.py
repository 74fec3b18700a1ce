"""Token ids as the language model takes them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

Pieces = Sequence[str | int]
"""Text and token ids. Text is always plain, even where it spells a special token."""


@dataclass(frozen=True)
class Prompt:
    """A trunk, which holds the image, and branches that each go on from its end without seeing one another."""

    trunk: list[int]
    positions: NDArray[np.int64]
    """[axes, trunk tokens]: three axes for multimodal rotary embeddings, else one."""
    image_slots: NDArray[np.int64]
    """Where each vision feature goes in the trunk."""
    branches: list[list[int]] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(self.run_lengths)

    @property
    def run_lengths(self) -> list[int]:
        """The length of the trunk, and then of each branch."""
        return [len(self.trunk), *map(len, self.branches)]

    @property
    def ids(self) -> list[int]:
        """The trunk and then each branch, which is also the order of their states."""
        return self.trunk + [token for branch in self.branches for token in branch]

    @property
    def all_positions(self) -> NDArray[np.int64]:
        return np.concatenate([self.positions, *(self.next_positions(len(branch)) for branch in self.branches)], axis=1)

    @property
    def branch_starts(self) -> list[int]:
        return np.cumsum(self.run_lengths)[:-1].tolist()

    def next_positions(self, count: int) -> NDArray[np.int64]:
        return np.tile(self.positions.max(initial=-1) + 1 + np.arange(count), (len(self.positions), 1))

    def extend(self, ids: Sequence[int]) -> "Prompt":
        positions = np.concatenate([self.positions, self.next_positions(len(ids))], axis=1)
        return replace(self, trunk=[*self.trunk, *ids], positions=positions)

    def then(self, other: "Prompt") -> "Prompt":
        """This trunk, and the other's after it."""
        positions = np.concatenate([self.positions, other.positions + self.next_positions(1)], axis=1)
        slots = np.concatenate([self.image_slots, other.image_slots + len(self.trunk)])
        return Prompt(self.trunk + other.trunk, positions, slots)

    def fork(self, branches: Sequence[Sequence[int]]) -> "Prompt":
        return replace(self, branches=[list(branch) for branch in branches])


def text_prompt(ids: Sequence[int], axes: int) -> Prompt:
    return Prompt(list(ids), np.tile(np.arange(len(ids)), (axes, 1)), np.empty(0, dtype=np.int64))
