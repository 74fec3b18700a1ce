"""Measures the prober on clicks whose truth is known, before anything rests on it."""

from collections.abc import Container, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from groundflow.config.probing import Probe, ProberSettings
from groundflow.data.examples import Example
from groundflow.data.jsonl import read_jsonl, write_json
from groundflow.probing.estimates import rate_of
from groundflow.probing.judge import Judge
from groundflow.probing.results import RIGHT, WRONG, ClickKind, ProberAudit, Rate, Separation
from groundflow.probing.trials import Trial, draw_trials
from groundflow.probing.views import Spot
from groundflow.scoring.auroc import auroc

FIT_SHARE = 0.25
# With fewer, luck alone can separate every case, and resampling them would not show it.
MIN_EXAMPLES, MIN_SCREENSHOTS = 10, 4


def audit(settings: ProberSettings, model: Path, examples: Path, images: Path, out: Path) -> None:
    screens = draw_trials(read_jsonl(examples, Example), images, settings.audit_examples, settings.seed)
    fitting = max(1, int(FIT_SHARE * len(screens)))
    fit, test = ([trial for screen in part for trial in screen] for part in (screens[:fitting], screens[fitting:]))
    if len(test) < MIN_EXAMPLES or len(screens) - fitting < MIN_SCREENSHOTS:
        reason = (
            f"The prober could not be audited: {len(fit) + len(test)} annotated examples on {len(screens)} "
            "screenshots are too few. `prober.audit_on` can name another benchmark."
        )
        result = ProberAudit(probe=settings.probe, trusted=False, reason=reason)
    else:
        result = _measure(Judge(settings, model), fit, test, images)
    write_json(out / "audit.json", result)


def fit_threshold(right: NDArray[np.float64], wrong: NDArray[np.float64]) -> float:
    """The cut between two scores that best sorts both kinds, each weighing the same. Of equal cuts, the middle one."""
    levels = np.unique([*right, *wrong])
    cuts = (levels[1:] + levels[:-1]) / 2 if len(levels) > 1 else levels
    margin = len(right) * np.searchsorted(np.sort(wrong), cuts) - len(wrong) * np.searchsorted(np.sort(right), cuts)
    best = cuts[margin == margin.max()]
    return float(best[len(best) // 2])


class _Case(NamedTuple):
    example: Example
    kind: ClickKind
    scores: dict[Probe, float]


def _measure(judge: Judge, fit: Sequence[Trial], test: Sequence[Trial], images: Path) -> ProberAudit:
    clicks = [(trial.example, kind, point) for trial in [*fit, *test] for kind, point in trial.clicks.items()]
    spots = [Spot(images / example.image, example.sha256, *point, example.instruction) for example, _, point in clicks]
    opinions = list(tqdm(judge.every_probe(spots), "Auditing the prober", len(spots), unit="click"))
    cases = [_Case(example, kind, scores) for (example, kind, _), (scores, _) in zip(clicks, opinions, strict=True)]
    fitted, probe = sum(len(trial.clicks) for trial in fit), judge.probe
    threshold = fit_threshold(*_sides(cases[:fitted], probe))
    cases = cases[fitted:]
    right, wrong = _sides(cases, probe)
    probes = {each: _separation(cases, each) for each in get_args(Probe)}
    by_kind = {kind: some for kind in RIGHT + WRONG if (some := [case for case in cases if case.kind == kind])}
    by_target = {name: [case for case in cases if _shows(case.example, name)] for name in ("text", "icon")}
    mistakes = {kind: _separation(by_kind["middle"] + by_kind[kind], probe) for kind in WRONG if kind in by_kind}
    # A model that cannot read at all still tells an element from a blank place.
    reason = _at_chance(probes[probe], "") or _at_chance(mistakes["other element"], " against other elements")
    doubted = {case.example.id for case in by_kind["middle"] if case.scores[probe] < threshold}

    def share(some: list[_Case], among: Container[str] | None = None) -> Rate:
        events = [case.scores[probe] >= threshold and (among is None or case.example.id in among) for case in some]
        return rate_of(events, [case.example.screenshot for case in some])

    return ProberAudit(
        probe=probe,
        trusted=reason is None,
        reason=reason,
        auroc=probes[probe].auroc,
        auroc_interval=probes[probe].auroc_interval,
        threshold=threshold,
        accuracy=float(np.mean(right >= threshold) + np.mean(wrong < threshold)) / 2,
        right=len(right),
        wrong=len(wrong),
        fit_examples=len(fit),
        probes=probes,
        answer_share=float(np.mean([share for _, share in opinions])),
        targets={name: _separation(some, probe) for name, some in by_target.items() if some},
        mistakes=mistakes,
        accepted={kind: share(some) for kind, some in by_kind.items()},
        false_label_errors={kind: share(by_kind[kind], doubted) for kind in WRONG if kind in by_kind},
    )


def _at_chance(found: Separation, against: str) -> str | None:
    low, high = found.auroc_interval
    figures = f"{found.auroc:.2f} ({low:.2f} to {high:.2f})"
    return None if low > 0.5 else f"The prober is no better than chance: its AUROC{against} is {figures}."


def _sides(cases: Sequence[_Case], probe: Probe) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The scores of the targets' middles, and of all wrong clicks."""
    right = [case.scores[probe] for case in cases if case.kind == "middle"]
    return np.array(right), np.array([case.scores[probe] for case in cases if case.kind in WRONG])


def _separation(cases: Sequence[_Case], probe: Probe) -> Separation:
    cases = [case for case in cases if case.kind != "off-centre"]
    scores, right = [case.scores[probe] for case in cases], [case.kind == "middle" for case in cases]
    return Separation(*auroc(scores, right, [case.example.screenshot for case in cases]))


def _shows(example: Example, target: str) -> bool:
    """Benchmarks say so in one of their tables, each under its own title."""
    return any(target == row.casefold() for rows in example.groups.values() for row in rows)
