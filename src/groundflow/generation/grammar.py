"""Grammars: which tokens an answer may go on with, when it ends, and what it says."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Protocol

import torch
from torch import Tensor

from groundflow.generation.constraints import Constraints, Rule, Span, allow, at, forbid
from groundflow.generation.forms import CUT_OFF, Form, Reading

Tokens = tuple[int, ...]
Decoder = Callable[[Sequence[int]], str]
Result = tuple[Reading, slice]
"""What an answer says, and those of its tokens that say so."""


class Grammar(Protocol):
    opening: Tokens
    """The tokens that begin every answer. They are given to the model, and all else counts from their end."""

    def allowed(self, answers: Tensor, vocabulary: int) -> Tensor:
        """Which tokens may follow each unfinished answer: [rows, vocabulary]."""

    def read(self, answer: Sequence[int]) -> Result | None:
        """None while the answer is unfinished."""


class Choice:
    """One part of an answer, such as ", 34": any one of several spellings."""

    def __init__(self, spellings: Iterable[Sequence[int]]) -> None:
        self.spellings = set(map(tuple, spellings))
        self.following: dict[Tokens, set[int]] = defaultdict(set)
        for spelling in self.spellings:
            for length, token in enumerate(spelling):
                self.following[spelling[:length]].add(token)


class FormGrammar:
    """Only answers in the form, each number spelled as the tokenizer spells it after the text before it.

    That is right whether a token holds one digit or several, and whether or not it takes in a space or a bracket.
    """

    def __init__(self, parts: Sequence[Choice], refusal: Sequence[int], form: Form, decode: Decoder) -> None:
        """`parts` are the numbers in order, and then the tokens that stop. `refusal` is another whole answer."""
        self._ways = [parts, [Choice([refusal])]]
        self._refusal, self._form, self._decode = list(refusal), form, decode
        self.opening: Tokens = ()
        while len(only := self._next([])) == 1 and self._next([*only]):
            self.opening += tuple(only)

    def allowed(self, answers: Tensor, vocabulary: int) -> Tensor:
        allowed = torch.zeros(len(answers), vocabulary, dtype=torch.bool)
        for row, answer in zip(allowed, answers.tolist(), strict=True):
            row[list(self._next(answer))] = True
        return allowed.to(answers.device)

    def read(self, answer: Sequence[int]) -> Result | None:
        if self._next(answer):
            return None
        whole = [*self.opening, *answer]
        return Reading(None) if whole == self._refusal else self._form.read(self._decode(whole[:-1]))[0], slice(None)

    def _next(self, answer: Sequence[int]) -> set[int]:
        """The tokens that may follow, and none once the answer is whole."""
        following: set[int] = set()
        for parts in self._ways:
            # Each place that the answer may have reached: a part's number, and the tokens written of that part.
            places: set[tuple[int, Tokens]] = {(0, ())}
            for token in (*self.opening, *answer):
                places = {(n, (*done, token)) for n, done in places if token in parts[n].following.get(done, ())}
                places |= {(n + 1, ()) for n, done in places if done in parts[n].spellings}
                if (len(parts), ()) in places:
                    return set()
            following.update(*(parts[n].following.get(done, ()) for n, done in places))
        return following


class FreeText:
    """Any text, up to a token that stops it or to a limit. The answer is then looked for in it."""

    opening: Tokens = ()

    def __init__(self, stops: Collection[int], limit: int, form: Form, decode: Decoder) -> None:
        self._stops, self._limit, self._form, self._decode = stops, limit, form, decode

    def allowed(self, answers: Tensor, vocabulary: int) -> Tensor:
        return torch.ones(len(answers), vocabulary, dtype=torch.bool, device=answers.device)

    def read(self, answer: Sequence[int]) -> Result | None:
        stopped = answer[-1] in self._stops
        if not stopped and len(answer) < self._limit:
            return None
        reading, (start, end) = self._form.read(self._decode(answer) + ("" if stopped else CUT_OFF))

        def text_up_to(index: int) -> int:
            return len(self._decode(answer[: index + 1]))

        places = range(len(answer))
        return reading, slice(bisect_right(places, start, key=text_up_to), bisect_left(places, end, key=text_up_to) + 1)


class BoxGrammar:
    """A phrase, then x0, y0, x1, y1 as one token each, the k-th of which means k + 0.5 thousandths."""

    opening: Tokens = ()
    # The trained models would repeat <s> for ever. Their authors' ban on repeated trigrams ends the run at three.
    MOST_BEGINS = 3

    def __init__(self, begin: int, words: Iterable[int], locations: Sequence[int], end: int, longest: int) -> None:
        """`longest` is the most tokens that the phrase may have."""
        self._bins = {token: k for k, token in enumerate(locations)}
        self._end = end
        words = set(words)
        phrase = {begin, *words}
        rules: list[Rule] = [
            allow([*phrase, *locations, end]),
            allow([begin], at(0)),
            forbid([begin], Span(start=self.MOST_BEGINS)),
            forbid([begin], Span(after=words)),
            forbid(words, Span(start=longest - 1, after=words) if longest else Span()),
            forbid(phrase, Span(after=locations)),
            forbid([end], Span(stop=4, after=phrase)),
            allow([end], at(3, after=locations)),
        ]
        self.constraints = Constraints(rules)

    def allowed(self, answers: Tensor, vocabulary: int) -> Tensor:
        return self.constraints.allowed(answers, vocabulary)

    def read(self, answer: Sequence[int]) -> Result | None:
        if answer[-1] != self._end:
            return None
        box = slice(-5, -1)
        x0, y0, x1, y1 = (self._bins[token] + 0.5 for token in answer[box])
        return Reading(((x0 + x1) / 2, (y0 + y1) / 2)), box
