"""Prediction as the workflow runs it, against the reference's one example at a time."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.measure import Measured, agree, forget_peak, now, peak_gb, result
from benchmarks.reference import Reference
from benchmarks.workload import Screen, Workload
from groundflow import Predictor
from groundflow.data.examples import Question
from groundflow.data.jsonl import read_jsonl, write_jsonl
from groundflow.data.predictions import Prediction
from groundflow.grounders.run import predict


def questions_on(screens: list[Screen], count: int) -> list[Question]:
    return [
        Question(f"{screen.path.stem}-{number}", screen.path.name, screen.sha256, text)
        for screen in screens
        for number, (text, _) in enumerate(screen.targets[:count])
    ]


def run(work: Workload) -> Iterator[dict[str, Any]]:
    screens = {2: work.screens[:24], 10: work.screens[:9]} if work.on_gpu else {2: work.screens, 10: work.screens[:2]}
    cases = {count: questions_on(each, count) for count, each in screens.items()}
    # One of each size: both sides' warm-up, and the masks that are compared.
    first, images = questions_on(work.screens[: 3 if work.on_gpu else 1], 2), work.screens[0].path.parent

    reference, baselines = Reference(work.model, work.device), {}
    expected = [reference.click(images / each.image, each.instruction)[1] for each in first]
    for count, questions in cases.items():
        forget_peak()
        started = now()
        clicks = [reference.click(images / each.image, each.instruction)[0] for each in questions]
        baselines[count] = Measured(now() - started, peak_gb()), clicks
    del reference

    predictor = Predictor.from_pretrained(work.model)
    pairs = [(images / a.image, [a.instruction, b.instruction]) for a, b in zip(first[::2], first[1::2], strict=True)]
    masks = [click.mask for pair in pairs for click in predictor.predict_batch(*pair)]
    error = max(float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in zip(masks, expected, strict=True))
    for count, questions in cases.items():
        (out := work.scratch / f"predict-{count}").mkdir()
        write_jsonl(out / "questions.jsonl", questions)
        forget_peak()
        started = now()
        predict(lambda: predictor, out / "questions.jsonl", images, 0, 1, out)
        ours, (baseline, clicks) = Measured(now() - started, peak_gb()), baselines[count]
        # A random model's regions are nearly tied, so BF16's rounding decides some clicks, on either side.
        found = read_jsonl(out / "predictions.jsonl", Prediction)
        cell = predictor.backbone.processor.cell
        same = np.mean([math.dist((each.x, each.y), click) < cell for each, click in zip(found, clicks, strict=True)])
        agree("the clicks", 1 - same, 0.5)
        details = {"mask_error": agree("the masks", error, 0.15), "same_clicks": same, "examples": len(questions)}
        yield result(f"predict-{count}", ours, baseline, **details)
