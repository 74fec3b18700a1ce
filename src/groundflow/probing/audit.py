"""Measures the prober on clicks whose truth is known, before anything rests on it."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from groundflow.config.probing import Probe, ProberSettings
from groundflow.data.examples import Example
from groundflow.data.jsonl import read_jsonl, write_json
from groundflow.probing.judge import Judge
from groundflow.probing.results import ProberAudit, Separation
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
    """The cut that sorts the most cases correctly, halfway between two scores. Of equal cuts, the middle one."""
    levels = np.unique([*right, *wrong])
    cuts = (levels[1:] + levels[:-1]) / 2 if len(levels) > 1 else levels
    margin = np.searchsorted(np.sort(wrong), cuts) - np.searchsorted(np.sort(right), cuts)
    best = cuts[margin == margin.max()]
    return float(best[len(best) // 2])


def _measure(judge: Judge, fit: Sequence[Trial], test: Sequence[Trial], images: Path) -> ProberAudit:
    spots = [
        Spot(images / example.image, example.sha256, *point, example.instruction)
        for example, *points in [*fit, *test]
        for point in points
    ]
    opinions = list(tqdm(judge.both_probes(spots), "Auditing the prober", len(spots), unit="click"))
    # A row for each trial: the score of its right click, and of its wrong one.
    scores = {probe: np.reshape([each[probe] for each, _ in opinions], (-1, 2)) for probe in get_args(Probe)}
    screenshots = [trial.example.screenshot for trial in test for _ in range(2)]
    probes = {
        probe: Separation(*auroc(rows[len(fit) :].ravel().tolist(), [True, False] * len(test), screenshots))
        for probe, rows in scores.items()
    }
    used = probes[judge.probe]
    threshold = fit_threshold(*scores[judge.probe][: len(fit)].T)
    low, high = used.auroc_interval
    at_chance = f"The prober is no better than chance: its AUROC is {used.auroc:.2f} ({low:.2f} to {high:.2f})."
    return ProberAudit(
        probe=judge.probe,
        trusted=low > 0.5,
        reason=None if low > 0.5 else at_chance,
        auroc=used.auroc,
        auroc_interval=used.auroc_interval,
        threshold=threshold,
        accuracy=float(np.mean((scores[judge.probe][len(fit) :] >= threshold) == [True, False])),
        right=len(test),
        wrong=len(test),
        fit_examples=len(fit),
        probes=probes,
        answer_share=float(np.mean([share for _, share in opinions])),
    )
