"""Grammars, built from constraints, under which every answer ends and names a point."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile
from typing import Protocol

from groundflow.generation.constraints import Constraints, Rule, Span, allow, at, forbid
from groundflow.generation.coordinates import THOUSANDTHS, Point, Space

Tokens = tuple[int, ...]


class Grammar(Protocol):
    space: Space
    opening: Tokens
    """The tokens that begin every answer. They are given to the model, and all else counts from their end."""
    constraints: Constraints
    coordinate_tokens: slice
    """The part of an answer that states the point."""

    def read(self, answer: Sequence[int]) -> Point | None:
        """The point in `space`, or None while the answer is unfinished."""


class PointGrammar:
    """Two whole numbers, each spelled as the tokenizer spells it after the text before it, and a token that stops.

    That is right whether a token holds one digit or several, and whether or not it takes in a space or a bracket.
    """

    coordinate_tokens = slice(None)

    def __init__(self, xs: Sequence[Sequence[int]], ys: Sequence[Sequence[int]], stops: Collection[int]) -> None:
        """`xs[12]` spells the answer up to an x of 12, such as "click(12". `ys[34]` goes on to a y of 34: ", 34"."""
        self.space = Space(len(xs) - 1, len(ys) - 1)
        by_place = map(set, zip(*(spelling[:-1] for spelling in xs), strict=False))
        self.opening = tuple(token for (token,) in takewhile(lambda tokens: len(tokens) == 1, by_place))
        self._xs = {tuple(spelling[len(self.opening) :]): x for x, spelling in enumerate(xs)}
        self._ys = {tuple(spelling): y for y, spelling in enumerate(ys)}
        self._stops = frozenset(stops)

        y_starts = {spelling[0] for spelling in self._ys}
        x_ends = frozenset(spelling[-1] for spelling in self._xs)
        x_rules = [
            allow(following, at(len(written)), *_just_wrote(written))
            for written, following in _continuations(self._xs, then=y_starts).items()
        ]
        y_rules = [
            allow(following, at(len(written), after=x_ends), *_just_wrote(written))
            for written, following in _continuations(self._ys, then=self._stops).items()
            if written
        ]
        self.constraints = Constraints(x_rules + y_rules)

    def read(self, answer: Sequence[int]) -> Point | None:
        if answer[-1] in self._stops:
            for cut in range(1, len(answer)):
                x, y = self._xs.get(tuple(answer[:cut])), self._ys.get(tuple(answer[cut:-1]))
                if x is not None and y is not None:
                    return x, y
        return None


class BoxGrammar:
    """A phrase, then x0, y0, x1, y1 as one token each, the k-th of which means k + 0.5 thousandths."""

    space = THOUSANDTHS
    opening: Tokens = ()
    coordinate_tokens = slice(-5, -1)

    def __init__(self, begin: int, words: Iterable[int], locations: Sequence[int], end: int, longest: int) -> None:
        """`longest` is the most tokens that the phrase may have."""
        self._bins = {token: k for k, token in enumerate(locations)}
        self._end = end
        phrase = {begin, *words}
        box_unfinished = Span(stop=4, after=phrase)
        rules: list[Rule] = [
            allow([*phrase, *locations, end]),
            allow([begin], at(0)),
            forbid(phrase, Span(start=1 + longest)),
            forbid(phrase, Span(after=locations)),
            forbid([end], box_unfinished),
            allow([end], at(3, after=locations)),
        ]
        self.constraints = Constraints(rules)

    def read(self, answer: Sequence[int]) -> Point | None:
        if answer[-1] != self._end:
            return None
        x0, y0, x1, y1 = (self._bins[token] + 0.5 for token in answer[self.coordinate_tokens])
        return (x0 + x1) / 2, (y0 + y1) / 2


def split_form(form: str) -> list[str]:
    """The text before, between and after the two numbers."""
    return re.split(r"\{[xy]\}", form)


def _continuations(spellings: Iterable[Tokens], then: Collection[int]) -> dict[Tokens, set[int]]:
    following: dict[Tokens, set[int]] = defaultdict(set)
    for spelling in spellings:
        following[spelling].update(then)
        for length, token in enumerate(spelling):
            following[spelling[:length]].add(token)
    return following


def _just_wrote(tokens: Tokens) -> list[Span]:
    return [at(distance, after=[token]) for distance, token in enumerate(reversed(tokens))]
