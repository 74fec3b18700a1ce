"""Which records make each step, and how they are shared out. A step's records never depend on the number of ranks."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from groundflow.config.training import TrainedExperiment


@dataclass(frozen=True)
class Pack:
    """Records that go through the model together."""

    records: list[int]
    weight: float
    """Of each record's loss. Zero in a pack that only keeps a rank in step with the others."""
    last: bool
    """Of this rank's packs in the step."""


@dataclass(frozen=True)
class Schedule:
    experiment: TrainedExperiment
    records: NDArray[np.int64]
    tokens: NDArray[np.int64]
    rank: int
    ranks: int
    pack_tokens: int

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.records) / self.experiment.batch_size)

    @property
    def steps(self) -> int:
        return self.experiment.max_steps or self.experiment.epochs * self.steps_per_epoch

    def batches(self, start: int = 0) -> Iterator[list[int]]:
        size, order = self.experiment.batch_size, None
        for step in range(start, self.steps):
            epoch, place = divmod(step, self.steps_per_epoch)
            if order is None or place == 0:
                order = np.random.default_rng([self.experiment.seed, epoch]).permutation(self.records)
            yield order[place * size : (place + 1) * size].tolist()

    def packs(self, start: int = 0) -> Iterator[Pack]:
        for batch in self.batches(start):
            yield from self.share(batch)

    def share(self, batch: list[int]) -> list[Pack]:
        """This rank's part. The longest records are dealt first, each to the rank with the fewest tokens."""
        longest_first = sorted(batch, key=lambda record: -self.tokens[record])
        loads = [(0, rank) for rank in range(self.ranks)]
        shares: list[list[list[int]]] = [[] for _ in loads]
        for record in longest_first:
            load, rank = loads[0]
            heapq.heapreplace(loads, (load + int(self.tokens[record]), rank))
            self._fit(record, shares[rank])
        mine = shares[self.rank]
        # DeepSpeed's ranks talk in every pass, and DDP's in the last.
        count = max(1, len(mine)) if self.experiment.strategy == "ddp" else max(map(len, shares))
        # Gradients are averaged over ranks, and the loss is the mean over the step's records.
        weighted = [(records, self.ranks / len(batch)) for records in mine]
        weighted += [(longest_first[-1:], 0.0)] * (count - len(mine))
        return [Pack(records, weight, number == count) for number, (records, weight) in enumerate(weighted, 1)]

    def _fit(self, record: int, packs: list[list[int]]) -> None:
        for records in packs:
            if self.tokens[records].sum() + self.tokens[record] <= self.pack_tokens:
                records.append(record)
                return
        packs.append([record])
