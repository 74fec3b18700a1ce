"""The form of an answer, and reading a click from a model's text."""

import re
from typing import NamedTuple

from groundflow.config.answers import NUMBER, AnswerSettings
from groundflow.data.clicks import Click
from groundflow.generation.coordinates import Point, Space

POINT_ANSWER = '{"point_2d": [{x}, {y}]}'
CUT_OFF = "…"
"""Ends the text of an answer that reached its limit, so that half a number is not taken for a whole one."""
# Servers leave these out of the text that they return.
_SPECIAL = r"<\|\w+\|>"
_GAP = rf"(?:\s|{_SPECIAL})*"


class Reading(NamedTuple):
    """With neither a point nor unparsed text, the model refused."""

    point: Point | None
    unparsed: str | None = None

    def click(self, space: Space, size: tuple[int, int], confidence: float | None, method: str) -> Click:
        if self.unparsed is not None:
            return Click(None, None, None, "unparsed", unparsed=self.unparsed)
        if self.point is None:
            return Click(None, None, confidence, "refused")
        return Click(*space.to_pixels(self.point, size), confidence, method)


class Form:
    def __init__(self, settings: AnswerSettings) -> None:
        self.refusal, self.reasoning = settings.refusal, settings.reasoning
        self.template = settings.answer or POINT_ANSWER
        parts = NUMBER.split(self.template)
        self.texts: list[str] = parts[::2]
        """Before, between and after the numbers."""
        self.names: list[str] = parts[1::2]

        # Only the text next to the numbers must match: from the word before them to the mark after them.
        first, *between, last = (re.sub(_SPECIAL, " ", text) for text in self.texts)
        lead = re.sub(r"(?s).*\W(?=\w)", "", first)
        numbers = [rf"(?P<{name}>-?\d{{1,9}}(?:\.\d+)?)(?!\d)" for name in self.names]
        middle = "".join(f"{_GAP}{_loosely(text)}{_GAP}{n}" for text, n in zip(between, numbers[1:], strict=True))
        closing = rf"{_GAP}(?:{_word(last.strip()[0])}|\Z)" if last.strip() else rf"(?!\.?[\d{CUT_OFF}])"
        opening = _loosely(lead) + _GAP if lead.strip() else r"(?<![\d.])"
        self._answer = re.compile(opening + numbers[0] + middle + closing)
        self._refusal = re.compile(_loosely(self.refusal.strip())) if self.refusal else None

    def read(self, text: str) -> tuple[Reading, tuple[int, int]]:
        """What the text says, and the span of it that says so."""
        start = _end_of_thought(text)
        answers = list(self._answer.finditer(text, start))
        refusals = list(self._refusal.finditer(text, start)) if self._refusal else []
        # A refusal such as [-1,-1] also reads as a point.
        points = [one for one in answers if not any(r.start() < one.end() and one.start() < r.end() for r in refusals)]
        if not (found := sorted(points + refusals, key=lambda match: match.start())):
            return Reading(None, text), (0, 0)
        match = found[-1 if self.reasoning else 0]
        if match.re is self._refusal:
            return Reading(None), match.span()
        xs, ys = ([float(match[name]) for name in self.names if name.startswith(axis)] for axis in "xy")
        return Reading((sum(xs) / len(xs), sum(ys) / len(ys))), (match.start(self.names[0]), match.end())


def _loosely(text: str) -> str:
    """A pattern for the text, with any spacing and either kind of quote."""
    words = re.findall(rf"{_SPECIAL}|\w+|\S", text)
    pattern = _GAP.join(map(_word, words))
    return r"(?<![A-Za-z])" * text[:1].isalpha() + pattern + r"(?![A-Za-z])" * text[-1:].isalpha()


def _word(word: str) -> str:
    return "['\"]" if word in ("'", '"') else re.escape(word)


def _end_of_thought(text: str) -> int:
    """A point within <think> is not the answer, even where the thought never ends."""
    before, mark, after = text.rpartition("</think>")
    return len(text) if "<think>" in after else len(before + mark)
