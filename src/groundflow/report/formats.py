"""How the page writes numbers and lists."""

import re
from collections.abc import Sequence

NOTHING = "–"
MOST_NAMED = 5


def count(number: int | None, noun: str = "") -> str:
    if number is None:
        return NOTHING
    return f"{number:,} {noun}{'' if number == 1 else 's'}" if noun else f"{number:,}"


def mean_count(number: float) -> str:
    """A mean of counts, with a decimal only if it is not whole."""
    return f"{number:,.1f}".removesuffix(".0")


def spread(std: float | None) -> str:
    return "" if std is None else f"± {100 * std:.1f}"


def percent(rate: float | None, sign: str = "%") -> str:
    return NOTHING if rate is None else f"{100 * rate:.1f}{sign}"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}".replace("-", "−")


def interval(rates: Sequence[float] | None) -> str:
    return NOTHING if rates is None else f"{100 * rates[0]:.1f}–{100 * rates[1]:.1f}"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def listing(names: Sequence[str]) -> str:
    """As in "a, b and c". A long list ends in a count."""
    if len(names) > MOST_NAMED + 1:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def name_parts(name: str) -> list[str]:
    return re.split(r"(?=\.[a-z])", name)


FILTERS = {
    format.__name__: format
    for format in (count, mean_count, spread, percent, points, interval, p_value, duration, listing, name_parts)
}
