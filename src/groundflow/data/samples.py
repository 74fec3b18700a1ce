"""A verified training record, in the one form that later stages read."""

from typing import Literal

import msgspec

Box = tuple[float, float, float, float]


class Turn(msgspec.Struct, frozen=True, omit_defaults=True):
    role: Literal["user", "assistant"]
    parts: list[str]
    """The text, split where a pointer goes: one part more than there are pointers."""
    recipient: str = "os"
    end_turn: bool = True
    box: Box | None = None
    """x0, y0, x1, y1 in 0-1: the target of every pointer in this turn."""


class Sample(msgspec.Struct, frozen=True, omit_defaults=True):
    record: int
    """Its position in the source, from 0."""
    image: str
    """Relative to the source's images folder."""
    sha256: str
    width: int
    height: int
    turns: list[Turn]
    """The first is a user's, and the screenshot goes at its start."""
    system: str | None = None

    @property
    def boxes(self) -> list[Box]:
        """One for each pointer, in order."""
        return [turn.box for turn in self.turns if turn.box for _ in turn.parts[1:]]

    def limited(self, max_targets: int | None) -> "Sample":
        """Cut as the reference cuts: after twice as many turns, whatever they hold."""
        return self if max_targets is None else msgspec.structs.replace(self, turns=self.turns[: 2 * max_targets])


class LabelScore(msgspec.Struct, frozen=True):
    """A line of `labels.jsonl`. A low score is a doubted label."""

    record: int
    turn: int
    score: float
