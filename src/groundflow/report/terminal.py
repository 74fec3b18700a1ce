"""`summary.txt`: the ranked scores and the warnings, as a run prints them when it ends."""

from collections.abc import Iterator
from pathlib import Path

from groundflow.report.formats import count, interval, percent, spread
from groundflow.report.rankings import Ranking

MOST_LISTED = 12


def write_text(rankings: list[Ranking], warnings: list[str], path: Path) -> None:
    blocks = ["\n".join(_scores(ranking)) for ranking in rankings] or ["Nothing was evaluated."]
    if warnings:
        blocks.append("\n".join(f"Warning: {warning}" for warning in warnings))
    path.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


def _scores(ranking: Ranking) -> Iterator[str]:
    if not ranking.labelled:
        yield f"{ranking.name} has no labels, so it has no Hit@1."
        return
    yield f"Hit@1 on {ranking.name} ({count(ranking.best.score.examples, 'example')}), with 95% intervals:"
    rows = [
        (
            group.name,
            f"{percent(group.score.hit_at_1):>6}",
            f"{spread(group.score.std)} over {len(group.runs)} seeds" if group.runs[1:] else "",
            f"({interval(group.score.interval)})",
            ranking.verdict(group),
        )
        for group in ranking.groups[:MOST_LISTED]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "".join(f"  {cell:{width}}" for cell, width in zip(row, widths, strict=True) if width).rstrip()
    if more := ranking.groups[MOST_LISTED:]:
        yield f"  and {len(more):,} more, in groups.csv"
