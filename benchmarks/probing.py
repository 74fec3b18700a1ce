"""Four questions a view, against one full forward pass for each."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from PIL import Image

from benchmarks.measure import Measured, agree, forget_peak, now, peak_gb, result
from benchmarks.reference import IMAGE, Reference, empty_thought
from benchmarks.workload import Screen, Workload
from groundflow.data.images import open_image
from groundflow.probing.prober import ANSWER_FORM, Prober

ANSWER_LIMITS = {"bf16": 0.05, "fp32": 1e-3}


def questions_on(screen: Screen) -> list[str]:
    return [f"Is it this? {text}." for text, _ in screen.targets[:4]]


@torch.inference_mode()
def plain_answers(reference: Reference, screens: list[Screen]) -> list[float]:
    tokenizer = reference.inputs.processor.tokenizer
    spellings = [[space + form for form in (w, w.title(), w.upper()) for space in ("", " ")] for w in ("yes", "no")]
    yes, no = ([ids[0] for ids in tokenizer(forms).input_ids if len(ids) == 1] for forms in spellings)
    thought = empty_thought(reference.model)
    answers = []
    for screen in screens:
        image = Image.open(screen.path).convert("RGB")
        for question in questions_on(screen):
            text = f"<|im_start|>user\n{IMAGE}{question}{ANSWER_FORM}<|im_end|>\n<|im_start|>assistant\n{thought}"
            inputs = reference.on_device(reference.inputs([image], [text]))
            logits = reference.model(**inputs, logits_to_keep=1, use_cache=False).logits[0, -1].float()
            answers.append((logits[yes].logsumexp(0) - logits[no].logsumexp(0)).sigmoid().item())
    return answers


def our_answers(prober: Prober, screens: list[Screen]) -> list[float]:
    views = [view for screen in screens for view in [open_image(screen.path)] * 4]
    return prober.ask(views, [question for screen in screens for question in questions_on(screen)]).yes.tolist()


def run(work: Workload) -> Iterator[dict[str, Any]]:
    screens, sides = work.screens[:12], []
    for answers, load in (
        (plain_answers, lambda: Reference(work.model, work.device)),
        (our_answers, lambda: Prober(work.plain_model)),
    ):
        model = load()
        answers(model, work.warm_up_screens)
        forget_peak()
        started = now()
        found = answers(model, screens)
        sides.append((Measured(now() - started, peak_gb()), np.array(found)))
        del model
    (baseline, expected), (ours, found) = sides
    error = agree("P(yes)", float(abs(found - expected).max()), ANSWER_LIMITS[work.precision])
    yield result("probe", ours, baseline, answer_error=error, screenshots=len(screens))
