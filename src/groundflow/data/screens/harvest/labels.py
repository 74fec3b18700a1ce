"""Gives each element instructions that fit no other element of its screen, or drops it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from math import hypot
from random import Random

from groundflow.data.samples import Box
from groundflow.data.screens.harvest.elements import Element, Phrase, Survey
from groundflow.data.screens.harvest.wording import Name, instruction, invented_instruction, names_of, words_of

POSITION_SHARE = 0.08  # of the instructions that would be clear without one
INVENTED_SHARE = 0.2
WORDING_ATTEMPTS = 4
BESIDE_REACH, UNDER_REACH = 120, 240  # pixels


def label(
    survey: Survey, wordings: int, rng: Random, *, invent: bool = False
) -> tuple[list[tuple[str, Box]], Counter[str]]:
    """Instructions with their boxes from 0 to 1, and the count of dropped elements by reason.

    The order is random, but every element has one instruction before any has two.
    With `invent`, some instructions mention made-up things around the element's name.
    """
    screen, dropped = _Screen(survey, invent), Counter[str]()
    rounds: list[list[tuple[str, Box]]] = [[] for _ in range(wordings)]
    width, height = survey.size
    for number, element in enumerate(survey.elements):
        if element.fault or not screen.names[number]:
            dropped[element.fault or "unnamed"] += 1
            continue
        texts = dict.fromkeys(filter(None, (screen.instruction(number, rng) for _ in rounds)))
        if not texts:
            dropped["ambiguous"] += 1
        x0, y0, x1, y1 = element.box
        box = round(x0 / width, 5), round(y0 / height, 5), round(x1 / width, 5), round(y1 / height, 5)
        for targets, text in zip(rounds, texts, strict=False):
            targets.append((text, box))
    found = [target for targets in rounds for target in rng.sample(targets, len(targets))]
    # Two elements can still meet in one wording, as two icons with a function in common do.
    uses = Counter(text.casefold() for text, _ in found)
    clear = [(text, box) for text, box in found if uses[text.casefold()] == 1]
    dropped["ambiguous"] += len({box for _, box in found} - {box for _, box in clear})
    return clear, +dropped


class _Screen:
    def __init__(self, survey: Survey, invent: bool) -> None:
        self.survey, self.invent = survey, invent
        self.names = [names_of(element) for element in survey.elements]
        self.bearers: dict[str, set[int]] = defaultdict(set)
        for number, names in enumerate(self.names):
            for name in names if survey.elements[number].visible else ():
                self.bearers[_key(name.text)].add(number)
        self.shown = [set(words_of(element.text)) for element in survey.elements if element.visible]
        self.repeats = Counter(_key(phrase.text) for phrase in survey.phrases if phrase.legible)

    def instruction(self, number: int, rng: Random) -> str | None:
        element, options = self.survey.elements[number], []
        for name in self.names[number]:
            rivals = [self.survey.elements[other] for other in self.bearers[_key(name.text)] - {number}]
            wanted = rivals or rng.random() < POSITION_SHARE
            position = next(self._positions(element, name, rivals, rng), "") if wanted else ""
            if position or not rivals:
                options.append((name, position))
            elif name is self.names[number][0]:
                return None  # its other names would fit the same rivals
        name, position = rng.choices(options, [name.weight for name, _ in options])[0]
        for _ in range(WORDING_ATTEMPTS):
            if self.invent and name.kind == "text" and not position and rng.random() < INVENTED_SHARE:
                text = invented_instruction(element, name, rng)
            else:
                text = instruction(element, name, position, lambda text: self._fits_only(number, text), rng)
            if not self._names_another(text, f"{name.text} {element.value} {position}"):
                return text
        return f"{name.text} {position}".strip()

    def _positions(self, element: Element, name: Name, rivals: list[Element], rng: Random) -> Iterator[str]:
        """Ways to say where it is that hold for no rival, the most natural first."""
        anchors = [self.survey.phrases[number] for number in element.context]
        anchors = [each for each in anchors if self._is_landmark(each) and _key(each.text) != _key(name.text)]
        # In a column of equal controls, each is known by its row's first words, however far away those are.
        in_column = any(rival.box[0] < element.box[2] and element.box[0] < rival.box[2] for rival in rivals)
        near = [each for each in anchors if _gap(each.box, element.box) < BESIDE_REACH]
        for anchor in anchors if in_column else sorted(near, key=lambda each: _gap(each.box, element.box)):
            if _level(anchor.box, element.box) and not any(_level(anchor.box, rival.box) for rival in rivals):
                side = "to the right of" if anchor.box[0] < element.box[0] else "to the left of"
                yield f"{rng.choice(('beside', 'beside', 'next to', side))} {anchor.text.rstrip(':')}"
        for anchor in anchors:
            gap, above = _gap(anchor.box, element.box), anchor.box[3] <= element.box[1]
            # Cards of one kind have their rivals below other headings.
            below = [rival for rival in rivals if rival.box[1] >= anchor.box[1]]
            if above and gap < UNDER_REACH and all(_gap(anchor.box, rival.box) > 1.5 * gap for rival in below):
                yield f"{rng.choice(('under', 'below'))} {anchor.text.rstrip(':')}"
        if not rivals and (region := _region(element.box, self.survey.size)):
            yield region

    def _is_landmark(self, phrase: Phrase) -> bool:
        return self.repeats[_key(phrase.text)] == 1 and len(phrase.text) <= 48 and bool(re.search(r"\w\w", phrase.text))

    def _names_another(self, text: str, meant: str) -> bool:
        """As "open File" does, where there is an Open button."""
        said, own = set(words_of(text)), set(words_of(meant))
        return any(other <= said and not other <= own for other in self.shown)

    def _fits_only(self, number: int, text: str) -> bool:
        """Whether no other element's name has all of these words, or only these."""
        words = set(words_of(text))
        others = (set(key.split()) for key, bearers in self.bearers.items() if bearers - {number})
        return not any(words <= other or other <= words for other in others)


def _key(text: str) -> str:
    return " ".join(words_of(text)) or text


def _level(one: Box, other: Box) -> bool:
    """Whether they are on one line."""
    return min(one[3], other[3]) - max(one[1], other[1]) > 0.4 * min(one[3] - one[1], other[3] - other[1])


def _gap(one: Box, other: Box) -> float:
    return hypot(max(one[0] - other[2], other[0] - one[2], 0), max(one[1] - other[3], other[1] - one[3], 0))


def _region(box: Box, size: tuple[int, int]) -> str:
    across = "left" if box[2] < size[0] / 3 else "right" if box[0] > size[0] * 2 / 3 else ""
    down = "top" if box[3] < size[1] / 4 else "bottom" if box[1] > size[1] * 3 / 4 else ""
    return f"at the {down} {across}".strip() if down else across and f"on the {across}"
