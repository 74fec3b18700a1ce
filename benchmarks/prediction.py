"""Prediction as the workflow runs it and as an agent calls it, against the reference's one example at a time."""

import math
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.measure import Measured, agree, forget_peak, now, peak_gb, result
from benchmarks.reference import Reference
from benchmarks.workload import Screen, Workload
from groundflow import Predictor
from groundflow.data.clicks import Click
from groundflow.data.examples import Question
from groundflow.data.jsonl import read_jsonl, write_jsonl
from groundflow.data.predictions import Prediction
from groundflow.grounders.run import predict

# By instructions a screenshot, the most screenshots to take.
SCREENS = {"cuda": {1: 24, 2: 24, 10: 9}, "cpu": {1: 4, 2: 4, 10: 1}}
MASK_LIMITS = {"bf16": 0.15, "fp32": 1e-3}


def questions_on(screens: list[Screen], count: int) -> list[Question]:
    return [
        Question(f"{screen.path.stem}-{number}", screen.path.name, screen.sha256, text)
        for screen in screens
        for number, (text, _) in enumerate(screen.targets[:count])
    ]


def run(work: Workload) -> Iterator[dict[str, Any]]:
    wanted = {count: most for count, most in SCREENS[work.device.type].items() if f"predict-{count}" in work.cases}
    cases = {count: questions_on(work.screens[:most], count) for count, most in wanted.items()}
    # Both sides' warm-up, and the masks that are compared.
    first = [(screen.path, [text for text, _ in screen.targets[:2]]) for screen in work.warm_up_screens]
    images = work.screens[0].path.parent

    reference = Reference(work.model, work.device)
    expected = [reference.click(path, text)[1] for path, texts in first for text in texts]
    forget_peak()
    # It takes each example alone, so one that is in several cases is timed once.
    seconds, clicks = {}, {}
    for each in {each.id: each for questions in cases.values() for each in questions}.values():
        started = now()
        clicks[each.id] = reference.click(images / each.image, each.instruction)[0]
        seconds[each.id] = now() - started
    baseline_peak = peak_gb()
    del reference

    predictor = Predictor.from_pretrained(work.model)
    masks = [click.mask for path, texts in first for click in predictor.predict_batch(path, texts)]
    error = max(float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in zip(masks, expected, strict=True))
    agree("the masks", error, MASK_LIMITS[work.precision])
    if 1 in cases:
        # A single instruction makes no branch, and so meets other kernels.
        for path, texts in first:
            predictor.predict(path, texts[0])
    for count, questions in cases.items():
        forget_peak()
        found, taken = (one_at_a_time if count == 1 else as_a_benchmark)(predictor, questions, images)
        ours, baseline = Measured(taken, peak_gb()), Measured(sum(seconds[q.id] for q in questions), baseline_peak)
        # A random model's regions are nearly tied, so BF16's rounding decides some clicks, on either side.
        cell = predictor.backbone.processor.cell
        same = np.mean([math.dist((a.x, a.y), clicks[q.id]) < cell for a, q in zip(found, questions, strict=True)])
        agree("the clicks", 1 - same, 0.5)
        details = {"mask_error": error, "same_clicks": same, "screenshots": len(questions) // count}
        if count == 1:
            details["latency_seconds"] = taken / len(questions)
        yield result(f"predict-{count}", ours, baseline, **details)


def one_at_a_time(predictor: Predictor, questions: list[Question], images: Path) -> tuple[list[Click], float]:
    """As an agent calls it: nothing overlaps, and each call reads its file."""
    started = now()
    return [predictor.predict(images / each.image, each.instruction) for each in questions], now() - started


def as_a_benchmark(predictor: Predictor, questions: list[Question], images: Path) -> tuple[list[Prediction], float]:
    with TemporaryDirectory() as folder:
        out = Path(folder)
        write_jsonl(out / "questions.jsonl", questions)
        started = now()
        predict(lambda: predictor, out / "questions.jsonl", images, 0, 1, out)
        taken = now() - started
        return read_jsonl(out / "predictions.jsonl", Prediction), taken
