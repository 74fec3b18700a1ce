"""What the probing stages write."""

from pathlib import Path
from typing import Literal

import msgspec

from groundflow.config.probing import Probe
from groundflow.data.samples import Box, LabelScore

Finding = Literal["likely label error", "accepted miss", "rejected hit"]
ClickKind = Literal["middle", "off-centre", "other element", "near miss", "nothing"]
RIGHT: tuple[ClickKind, ...] = ("middle", "off-centre")
WRONG: tuple[ClickKind, ...] = ("other element", "near miss", "nothing")


class Separation(msgspec.Struct, frozen=True):
    """How well a probe tells right clicks from wrong ones."""

    auroc: float
    auroc_interval: tuple[float, float]


class Rate(msgspec.Struct, frozen=True):
    """How often something happened to a number of clicks, with its 95% interval."""

    clicks: int
    rate: float
    interval: tuple[float, float]


class ProberAudit(msgspec.Struct, frozen=True, kw_only=True):
    """`audit.json`. The figures are None where there are too few annotated examples."""

    version: Literal[1] = 1
    probe: Probe
    trusted: bool
    reason: str | None = None
    """Why it is not trusted."""
    auroc: float | None = None
    auroc_interval: tuple[float, float] | None = None
    threshold: float | None = None
    accuracy: float | None = None
    """The threshold's accuracy on examples that were not used to choose it. Right and wrong clicks weigh the same."""
    right: int = 0
    wrong: int = 0
    fit_examples: int = 0
    probes: dict[Probe, Separation] = {}
    answer_share: float | None = None
    """The mean share of probability that yes and no hold."""
    targets: dict[str, Separation] = {}
    """For `text` and `icon`, where the benchmark tells them apart."""
    mistakes: dict[ClickKind, Separation] = {}
    """Against each kind of wrong click alone."""
    accepted: dict[ClickKind, Rate] = {}
    false_label_errors: dict[ClickKind, Rate] = {}
    """How often a wrong click was accepted while its correct label was rejected."""


class Verdict(msgspec.Struct, frozen=True):
    """A line of `verdicts.jsonl`."""

    id: str
    score: float
    accepted: bool
    hit: bool | None
    """None where the example has no target."""
    label_score: float | None
    """The score of the labelled target, for an accepted miss."""
    finding: Finding | None


class VerdictSummary(msgspec.Struct, frozen=True):
    probed: int
    accepted: int
    acceptance_rate: float | None
    annotated: int
    agreement: float | None
    accepted_misses: int
    rejected_hits: int
    unannotated: int
    estimated_hit_at_1: float | None
    """Over the examples without a target, where no click is a miss. It is corrected for the prober's errors."""
    estimate_interval: tuple[float, float] | None = None
    no_estimate: str | None = None
    """Why examples without a target got no estimate."""


class ProbeMetrics(ProberAudit, frozen=True, kw_only=True):
    """`metrics.json`. There are no verdicts where the prober is not trusted."""

    verdicts: VerdictSummary | None


class DoubtedLabel(LabelScore, frozen=True):
    image: str
    instruction: str
    box: Box


class Doubts(msgspec.Struct, frozen=True, kw_only=True):
    """`doubted.json`."""

    version: Literal[1] = 1
    labels: int
    most_doubted: list[DoubtedLabel]


def read_audit(path: Path) -> ProberAudit:
    return msgspec.json.decode(path.read_bytes(), type=ProberAudit)
