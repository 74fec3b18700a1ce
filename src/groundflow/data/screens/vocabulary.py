"""Random words and phrases of the kinds that interfaces show, and what common icons are called."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from random import Random
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

import yaml
from faker import Faker
from faker.providers.lorem.en_US import Provider as English

PROPER_NAMES = (
    "name", "first_name", "last_name", "city", "country", "state", "language_name", "color_name", "company", "job",
    "currency_name", "timezone", "street_name", "month_name", "day_of_week",
)  # fmt: skip
CODES = ("file_name", "file_name", "file_name", "user_name", "domain_name", "email", "ipv4", "mime_type", "locale")
SMALL_WORDS = ("a", "an", "and", "as", "at", "by", "for", "from", "in", "of", "on", "the", "to", "with")


class Icon(NamedTuple):
    names: list[str]
    functions: list[str]
    glyphs: list[str]


@cache
def table(name: str) -> Any:
    content = yaml.safe_load(Path(__file__).with_name("tables").joinpath(f"{name}.yaml").read_text(encoding="utf-8"))
    return {kind: words.split(", ") for kind, words in content.items()} if name == "words" else content


@cache
def icons() -> list[Icon]:
    rows = (line.split(" | ") for line in table("icons"))
    return [Icon(names.split(", "), functions.split(", "), glyphs.split()) for names, functions, glyphs in rows]


def icon_named(names: Iterable[str]) -> Icon | None:
    """The icon that the first known of these names stands for."""
    return next(filter(None, (_icon_index().get(_spelling(name)) for name in names)), None)


@cache
def _icon_index() -> dict[str, Icon]:
    by_glyph = {glyph: icon for icon in icons() for glyph in icon.glyphs}
    return by_glyph | {_spelling(name): icon for icon in icons() for name in icon.names}


def _spelling(name: str) -> str:
    return re.sub(r"-(fill|line|outline|alt|lg|o)$", "", re.sub(r"[ _]", "-", name.lower()))


@cache
def _faker() -> Faker:
    return Faker("en_US", use_weighting=False)


def _fake(rng: Random, kinds: tuple[str, ...]) -> str:
    _faker().seed_instance(rng.getrandbits(32))
    return getattr(_faker(), rng.choice(kinds))()


def listed(rng: Random, kind: str) -> str:
    return rng.choice(table("words")[kind])


def word(rng: Random, part: str = "noun") -> str:
    """A noun, verb or adjective: of interfaces, or of everyday English."""
    return listed(rng, f"{part}s") if rng.random() < 0.62 else rng.choice(English.parts_of_speech[part])


def topic(rng: Random) -> str:
    """As on a tab, a heading or a field."""
    noun = word(rng)
    plural = noun if noun.endswith(("s", "x", "h", "y", "a", "ing")) else noun + "s"
    forms = [noun, plural, f"{word(rng, 'adjective')} {noun}", f"{word(rng)} {rng.choice((noun, plural))}"]
    forms += [listed(rng, "places"), f"{word(rng)} {rng.choice(('and', '&', 'of'))} {plural}", word(rng, "adjective")]
    return rng.choices([*forms, f"{acronym(rng)} {noun}"], (5, 4, 4, 5, 2, 1, 1, 1))[0]


def command(rng: Random) -> str:
    """As on a button or in a menu."""
    verb = listed(rng, "verbs") if rng.random() < 0.85 else word(rng, "verb")
    link = rng.choice(("as", "to", "from", "with", "by", "in", "a", "the", "all"))
    forms = [verb, f"{verb} {word(rng)}", f"{verb} {topic(rng).lower()}", f"{verb} {link} {word(rng)}"]
    return rng.choices([*forms, listed(rng, "commands"), topic(rng)], (5, 6, 2, 2, 3, 3))[0]


def option(rng: Random) -> str:
    """As beside a check box."""
    return rng.choice((topic(rng), command(rng), f"{listed(rng, 'verbs')} {word(rng)} {listed(rng, 'conditions')}"))


def acronym(rng: Random) -> str:
    return "".join(rng.choices(ascii_uppercase, k=rng.randint(2, 4)))


def identifier(rng: Random) -> str:
    letters = "".join(rng.choices(ascii_lowercase, k=rng.randint(2, 4)))
    forms = [f"{letters}{rng.randrange(10)}", acronym(rng), f"{word(rng)}{rng.choice('-_./')}{word(rng)}"]
    return rng.choice([*forms, f"/{letters}/{word(rng)}", f"{word(rng).title()} {rng.randrange(1, 100)}"])


def proper_name(rng: Random) -> str:
    return _fake(rng, PROPER_NAMES).split(",")[0][:32]


def code(rng: Random) -> str:
    """A file name, an address or the like."""
    return _fake(rng, CODES)[:32]


def quantity(rng: Random) -> str:
    number = rng.choice((str(rng.randrange(10 ** rng.randint(1, 4))), f"{rng.uniform(0, 99):.1f}"))
    day = f"{rng.randint(2005, 2030)}-{rng.randint(1, 12):02d}-{rng.randint(1, 28):02d}"
    return rng.choice((number, f"{number} {listed(rng, 'units')}", f"{number} {listed(rng, 'units')}", day, clock(rng)))


def clock(rng: Random) -> str:
    return f"{rng.randrange(24):02d}:{rng.randrange(60):02d}"


def value(rng: Random) -> str:
    """As in a dropdown or a field."""
    kinds = (lambda rng: listed(rng, "values"), lambda rng: sentence_case(topic(rng)), proper_name, identifier, code)
    return rng.choice((*kinds, quantity))(rng)


def sentence(rng: Random, length: int) -> str:
    words = [rng.choice(SMALL_WORDS if rng.random() < 0.3 else English.word_list) for _ in range(length)]
    return sentence_case(" ".join(words)) + "."


def sentence_case(text: str) -> str:
    return text[0].upper() + text[1:]


def title_case(text: str) -> str:
    return sentence_case(" ".join(each if each in SMALL_WORDS else sentence_case(each) for each in text.split()))
