"""What became of a source's records and boxes, and whether too many of them were bad."""

from pathlib import Path

import msgspec

from groundflow.config.data import SourceSettings
from groundflow.data.names import LEADS_OUT
from groundflow.data.placing import OUTSIDE
from groundflow.errors import UserError

SHOWN = 5
REMEDIES = {
    "pointer without a box": "To train on points, set `point_radius`, such as 10 pixels.",
    "no target": "If the replies hold points and no boxes, set `point_radius`, such as 10 pixels.",
    OUTSIDE: "Check that `boxes` is the convention that the file was written in.",
    LEADS_OUT: "Set `images` to a folder that holds them all.",
}


class Rejection(msgspec.Struct):
    """A line of `rejected.jsonl`, for a whole record, or of `dropped.jsonl`, for one box or point."""

    record: int
    reason: str


class Summary(msgspec.Struct):
    version: int = 1
    records: int = 0
    kept: int = 0
    rejected: int = 0
    targets: int = 0
    """In the kept records."""
    held_out: int = 0
    """The kept records whose screenshot is in the holdout."""
    held_out_targets: int = 0
    sampled: int = 0
    """The other kept records that `sampling_strategy` chooses. Training sees these."""
    sampled_targets: int = 0
    screenshots: int = 0
    """Distinct files among the sampled records."""
    clipped_boxes: int = 0
    reasons: dict[str, int] = {}
    dropped: dict[str, int] = {}
    """The boxes and points of kept records that are no target, by reason."""
    digests: dict[str, str] = {}


def check_summary(
    name: str, settings: SourceSettings, summary: Summary, rejections: list[Rejection], file: Path
) -> None:
    share = summary.rejected / summary.records
    if share > settings.max_rejected or not summary.kept:
        examples = "".join(f"\n  record {one.record}: {one.reason[:600]}" for one in rejections[:SHOWN])
        hint = REMEDIES.get(next(iter(summary.reasons)))
        remedy = f"Fix them, or raise `max_rejected` from {settings.max_rejected:g}" if summary.kept else "Fix them"
        raise UserError(
            f"Source {name!r} has {summary.rejected:,} bad records of {summary.records:,} ({share:.1%}): "
            f"{list_counts(summary.reasons)}.{examples}\n{f'{hint} ' if hint else ''}{remedy}. "
            f"`groundflow docs data verification` explains each reason. All are listed in {file}"
        )
    if summary.held_out == summary.kept:
        raise UserError(f"`holdout: {settings.holdout:g}` takes every screenshot of source {name!r}. Lower it.")
    if not summary.sampled:
        raise UserError(
            f"`sampling_strategy: {settings.sampling_strategy}` leaves source {name!r} no good record. Sample more."
        )


def list_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{kind} ({count:,})" for kind, count in counts.items())
