"""Which records make each step, and how they are shared out. A step's records never depend on the number of ranks."""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groundflow.config.training import TrainedExperiment

CALIBRATION_RECORDS = 64


class Draw(NamedTuple):
    record: int
    view: int = 0
    """Under `augment`, which crop of it. 0 is the screenshot as it is."""


class Size(NamedTuple):
    tokens: int
    terms: int
    """Its share of the step's loss, which is a mean over all terms."""


@dataclass(frozen=True)
class Pack:
    """Records that go through the model together."""

    draws: list[Draw]
    weight: float
    """The factor on their summed loss. Zero in a pack that only keeps a rank in step with the others."""
    last: bool
    """Whether it is this rank's last pack in the step."""


@dataclass(frozen=True)
class Schedule:
    experiment: TrainedExperiment
    records: NDArray[np.int64]

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.records) / self.experiment.batch_size)

    @property
    def steps(self) -> int:
        return self.experiment.max_steps or self.experiment.epochs * self.steps_per_epoch

    def calibration(self) -> list[Draw]:
        """Some records for a head to take statistics of."""
        shuffled = np.random.default_rng(self.experiment.seed).permutation(self.records)
        return [Draw(record) for record in shuffled[:CALIBRATION_RECORDS].tolist()]

    def batches(self, start: int = 0) -> Iterator[list[Draw]]:
        size, order = self.experiment.batch_size, None
        for step in range(start, self.steps):
            epoch, place = divmod(step, self.steps_per_epoch)
            if order is None or place == 0:
                order = np.random.default_rng([self.experiment.seed, epoch]).permutation(self.records)
            records = order[place * size : (place + 1) * size].tolist()
            yield list(map(Draw, records, self._views(step, len(records))))

    def _views(self, step: int, count: int) -> list[int]:
        if not (augment := self.experiment.augment):
            return [0] * count
        rng = np.random.default_rng([self.experiment.seed, step, 1])
        views = rng.integers(1, self.experiment.views or 2**62, count, endpoint=True)
        return (views * (rng.random(count) < augment.share)).tolist()


@dataclass(frozen=True)
class Packer:
    size: Callable[[Draw], Size]
    rank: int
    ranks: int
    pack_tokens: int
    in_lockstep: bool
    """DeepSpeed's ranks talk in every pass, and so need equally many. DDP's talk only in the last."""

    def packs(self, batches: Iterator[list[Draw]]) -> Iterator[Pack]:
        for batch in batches:
            yield from self.share(batch)

    def share(self, batch: list[Draw]) -> list[Pack]:
        """This rank's part. The longest records are dealt first, each to the rank with the fewest tokens."""
        sizes = {draw: self.size(draw) for draw in batch}
        longest_first = sorted(batch, key=lambda draw: -sizes[draw].tokens)
        loads = [(0, rank) for rank in range(self.ranks)]
        shares: list[list[list[Draw]]] = [[] for _ in loads]
        for draw in longest_first:
            load, rank = loads[0]
            heapq.heapreplace(loads, (load + sizes[draw].tokens, rank))
            self._fit(draw, shares[rank], sizes)
        mine = shares[self.rank]
        count = max(map(len, shares)) if self.in_lockstep else max(1, len(mine))
        # Gradients are averaged over ranks.
        weight = self.ranks / sum(sizes[draw].terms for draw in batch)
        weighted = [(draws, weight) for draws in mine] + [(longest_first[-1:], 0.0)] * (count - len(mine))
        return [Pack(draws, weight, number == count) for number, (draws, weight) in enumerate(weighted, 1)]

    def _fit(self, draw: Draw, packs: list[list[Draw]], sizes: dict[Draw, Size]) -> None:
        for draws in packs:
            if sum(sizes[each].tokens for each in [*draws, draw]) <= self.pack_tokens:
                draws.append(draw)
                return
        packs.append([draw])
