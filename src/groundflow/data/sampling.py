"""Which of a source's records are trained on, and which screenshots are held out."""

import math
from collections.abc import Collection
from fractions import Fraction
from random import Random


class Choice:
    """Chosen among all records, as the reference chooses, so mending a bad record moves no other in or out."""

    def __init__(self, strategy: str, records: int) -> None:
        kind, _, amount = strategy.partition(":")
        if amount.endswith("%"):
            self.count = math.ceil(Fraction(amount[:-1]) * records / 100)
        else:
            self.count = min(int(amount or records), records)
        self._rounds, rest = divmod(self.count, max(records, 1))
        self._chosen: Collection[int] = range(records - rest, records) if kind == "end" else range(rest)
        if kind == "random":
            self._chosen = set(Random(0).sample(range(records), rest))

    def times(self, record: int) -> int:
        """Past 100%, every record is used as often as any other, or once more."""
        return self._rounds + (record in self._chosen)


def is_held_out(sha256: str, share: float) -> bool:
    """By the screenshot's digest alone, so that other data moves none across, and a larger share only adds some."""
    return int(sha256[:13], 16) < share * 16**13
