"""The prober's verdict on an experiment's clicks, set against the labels."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import get_args

from msgspec.structs import asdict
from tqdm import tqdm

from groundflow.config.probing import ProberSettings
from groundflow.data.examples import Example
from groundflow.data.jsonl import iter_jsonl, read_jsonl, write_json, write_jsonl
from groundflow.data.predictions import Prediction
from groundflow.probing.estimates import are_mostly_label_errors, estimate_hit_at_1
from groundflow.probing.judge import Judge
from groundflow.probing.results import Finding, ProbeMetrics, ProberAudit, Verdict, VerdictSummary, read_audit
from groundflow.probing.trials import Point, target_point
from groundflow.probing.views import Spot


def judge(
    settings: ProberSettings, model: Path, audit: Path, examples: Path, predictions: Path, images: Path, out: Path
) -> None:
    audited = read_audit(audit)
    verdicts: list[Verdict] = []
    summary = None
    if audited.trusted and audited.threshold is not None:
        everything = read_jsonl(examples, Example)
        # The sample does not depend on the clicks, so every experiment is judged on the same examples.
        sample = Random(settings.seed).sample(everything, min(settings.clicks or len(everything), len(everything)))
        sample.sort(key=lambda example: example.screenshot)
        verdicts = _verdicts(Judge(settings, model), audited, sample, _clicks(predictions), images)
        summary = _summary(verdicts, audited, [example for example in sample if example.target is None])
    write_jsonl(out / "verdicts.jsonl", sorted(verdicts, key=_urgency))
    write_json(out / "metrics.json", ProbeMetrics(**asdict(audited), verdicts=summary))


def _clicks(predictions: Path) -> dict[str, Point]:
    """Two negative coordinates are OSWorld-G's way to give no click."""
    return {
        each.id: (each.x, each.y)
        for each in iter_jsonl(predictions, Prediction)
        if each.x is not None and each.y is not None and max(each.x, each.y) >= 0
    }


def _verdicts(
    prober: Judge, audited: ProberAudit, examples: Sequence[Example], clicks: dict[str, Point], images: Path
) -> list[Verdict]:
    threshold = audited.threshold
    assert threshold is not None

    def score(what: str, points: Sequence[tuple[Example, Point]]) -> dict[str, float]:
        spots = [Spot(images / each.image, each.sha256, *point, each.instruction) for each, point in points]
        found = tqdm(prober.spot_scores(spots), f"Probing {what}", len(spots), unit="view")
        return {each.id: value for (each, _), value in zip(points, found, strict=True)}

    clicked = [example for example in examples if example.id in clicks]
    scores = score("clicks", [(example, clicks[example.id]) for example in clicked])
    hits = {each.id: each.target.hit(*clicks[each.id]) if each.target else None for each in clicked}
    disputed = [each for each in clicked if hits[each.id] is False and scores[each.id] >= threshold]
    labels = score("disputed labels", [(each, point) for each in disputed if (point := target_point(each))])
    suspects = {name for name, label_score in labels.items() if label_score < threshold}
    if not are_mostly_label_errors(len(suspects), sum(hit is False for hit in hits.values()), audited):
        suspects.clear()

    def verdict(name: str) -> Verdict:
        accepted, hit = scores[name] >= threshold, hits[name]
        finding: Finding | None = None
        if hit is not None and hit != accepted:
            finding = "likely label error" if name in suspects else "accepted miss" if accepted else "rejected hit"
        return Verdict(name, scores[name], accepted, hit, labels.get(name), finding)

    return list(map(verdict, hits))


def _urgency(verdict: Verdict) -> tuple[int, float]:
    """By kind of finding, and within a kind the surest first."""
    lead = verdict.score - (verdict.label_score or 0)
    return [*get_args(Finding), None].index(verdict.finding), -lead if verdict.accepted else lead


def _summary(verdicts: Sequence[Verdict], audited: ProberAudit, unannotated: Sequence[Example]) -> VerdictSummary:
    annotated = [verdict for verdict in verdicts if verdict.hit is not None]
    accepted = {verdict.id: verdict.accepted for verdict in verdicts}
    estimate = estimate_hit_at_1(
        [accepted.get(example.id) for example in unannotated], [example.screenshot for example in unannotated], audited
    )
    return VerdictSummary(
        probed=len(verdicts),
        accepted=sum(verdict.accepted for verdict in verdicts),
        acceptance_rate=fmean(verdict.accepted for verdict in verdicts) if verdicts else None,
        annotated=len(annotated),
        agreement=fmean(verdict.accepted == verdict.hit for verdict in annotated) if annotated else None,
        accepted_misses=sum(verdict.accepted and not verdict.hit for verdict in annotated),
        rejected_hits=sum(not verdict.accepted for verdict in annotated if verdict.hit),
        unannotated=len(unannotated),
        estimated_hit_at_1=estimate.value,
        estimate_interval=estimate.interval,
        no_estimate=estimate.withheld,
    )
