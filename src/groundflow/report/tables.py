"""A benchmark's official table, laid out as papers lay it out."""

from dataclasses import dataclass
from typing import Any

from groundflow.report import published
from groundflow.report.standings import Standing

SIZE_TABLE = "target size"
CROSS = " / "


@dataclass(frozen=True)
class Column:
    label: str
    table: str
    row: str
    """With `table`, where metrics.json has this column's tally."""


@dataclass(frozen=True)
class Tables:
    groups: list[tuple[str, list[Column]]]
    """The official table's columns, under their headings."""
    mean_of: str | None
    """The breakdown whose unweighted mean is also in use."""
    others: list[str]
    """The breakdowns that the official table leaves out."""
    known_as: str | None
    published: dict[str, float]


def lay_out(standing: Standing) -> Tables:
    breakdowns = standing.best.metrics["breakdowns"]
    crossed = next((table for table in breakdowns if CROSS in table), None)
    groups, shown = [], {SIZE_TABLE}
    if crossed:
        outer, inner = crossed.split(CROSS)
        shown |= {crossed, outer, inner}
        for group in breakdowns[outer]:
            cells = [Column(kind, crossed, group + CROSS + kind) for kind in breakdowns[inner]]
            groups.append((group, [cell for cell in cells if cell.row in breakdowns[crossed]]))
            groups[-1][1].append(Column("all", outer, group))
        groups.append(("All", [Column(kind, inner, kind) for kind in breakdowns[inner]]))
    known_as = published.recognise(standing.examples)
    return Tables(
        groups=groups,
        mean_of=crossed if crossed == "platform / data_type" else None,
        others=[table for table, rows in breakdowns.items() if table not in shown and len(rows) > 1],
        known_as=known_as,
        published=published.figures(known_as) if known_as else {},
    )


def tallies(standing: Standing, table: str, row: str) -> list[dict[str, Any]]:
    return [entry.metrics["breakdowns"][table][row] for entry in standing.entries]
