"""The page's tables. A benchmark's official one is laid out as papers lay it out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from groundflow.report import published
from groundflow.report.rankings import Ranking
from groundflow.report.runs import Group
from groundflow.scoring.metrics import SIZE_TABLE
from groundflow.scoring.misses import Miss

CROSS = " / "
FIRST_ROWS = 12
"""The other rows of a long table are folded away."""
MOST_JOBS = 5000
MOST_ROWS = 100
"""The most rows of a table on the page. The CSV files have every row."""
PRINTED_ORDER = ("mobile", "desktop", "web", "Dev", "Creative", "CAD", "Scientific", "Office", "OS", "text", "icon")


@dataclass(frozen=True)
class Column:
    label: str
    table: str
    row: str
    """With `table`, where metrics.json has this column's tally."""


@dataclass(frozen=True)
class Tables:
    headings: list[tuple[str, list[Column]]]
    """The official table's columns, under their headings."""
    mean_of: str | None
    """The breakdown whose unweighted mean is also in use."""
    others: list[str]
    """The breakdowns that the official table leaves out."""
    known_as: str | None
    published: dict[str, float]


def lay_out(ranking: Ranking) -> Tables:
    breakdowns = ranking.runs[0].metrics.breakdowns
    crossed = next((table for table in breakdowns if _is_grid(table, breakdowns)), None)
    groups, shown = [], {SIZE_TABLE}
    if crossed:
        outer, inner = crossed.split(CROSS)
        shown |= {outer, inner}
        kinds = _as_printed(breakdowns[inner])
        for group in _as_printed(breakdowns[outer]):
            cells = [Column(kind, crossed, group + CROSS + kind) for kind in kinds]
            groups.append((group, [cell for cell in cells if cell.row in breakdowns[crossed]]))
            groups[-1][1].append(Column("all", outer, group))
        groups.append(("All", [Column(kind, inner, kind) for kind in kinds]))
    known_as = published.recognise(ranking.examples)
    return Tables(
        headings=groups,
        mean_of=crossed if crossed == "platform / data_type" else None,
        others=[
            table for table, rows in breakdowns.items() if table not in shown and CROSS not in table and len(rows) > 1
        ],
        known_as=known_as,
        published=published.figures(known_as) if known_as else {},
    )


def most_hits(groups: list[Group], table: str, row: str) -> float | None:
    """None where there is nothing to compare."""
    return max(group.score_in(table, row).hits for group in groups) if groups[1:] else None


def kinds_of_miss(ranking: Ranking) -> list[Miss]:
    usual = (Miss.NEAR, Miss.OTHER_ELEMENT, Miss.EMPTY_MASK, Miss.ELSEWHERE)
    return [kind for kind in Miss if kind in usual or any(group.misses[kind] for group in ranking.groups)]


def _is_grid(table: str, breakdowns: Mapping[str, Collection[str]]) -> bool:
    return CROSS in table and all(len(breakdowns[side]) > 1 for side in table.split(CROSS))


def _as_printed(rows: Collection[str]) -> list[str]:
    return [row for row in PRINTED_ORDER if row in rows] + [row for row in rows if row not in PRINTED_ORDER]
