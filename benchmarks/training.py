"""Training masks under each cut, against the reference's one way, which always trains LoRA everywhere."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from torch import Tensor

from benchmarks.agreement import compare, our_gradients
from benchmarks.measure import Measured, forget_peak, result
from benchmarks.reference_training import ReferenceTraining
from benchmarks.timed_training import as_in_training, extraction, our_steps, prepared
from benchmarks.workload import WARM_UP_STEPS, Workload, ordinary_sizes

# Steps that are timed. Each is the whole workload.
STEPS = {"none": 1, "vision": 1, "all": 4}
GPU_STEPS = {"none": 2, "vision": 4, "all": 16}
BRANCHES = 24
BRANCHED_STEPS = 4  # On a CPU, single steps differ by more than the two sides do.
ORDINARY_A_STEP = 32


def run(work: Workload) -> Iterator[dict[str, Any]]:
    with as_in_training(work):
        if cuts := [cut for cut in STEPS if f"train-{cut}" in work.cases]:
            yield from against_the_reference(work, cuts)
        if "train-independent" in work.cases:
            yield independent_queries(work)
        if "train-sizes" in work.cases:
            yield different_sizes(work)


def epochs(work: Workload, cut: str) -> int:
    return WARM_UP_STEPS + (GPU_STEPS if work.on_gpu else STEPS)[cut]


def against_the_reference(work: Workload, cuts: list[str]) -> Iterator[dict[str, Any]]:
    initial: dict[str, Tensor] = {}
    asked = 5 if work.on_gpu else 2
    checked = {cut: prepared(work, work.checked, asked, freeze=cut) for cut in cuts}
    # One reference serves all cuts only while its LoRA below them changes nothing.
    found = {cut: our_gradients(checked[cut], work.device, initial, lora_spread=0) for cut in cuts}
    forget_peak()
    reference = ReferenceTraining(work)
    expected = reference.gradients(work.checked, asked, initial)
    errors = {cut: compare(found[cut], expected) for cut in cuts}
    baselines = {instructions: reference.epoch(instructions) for instructions in work.instructions}
    too_large = sum(not fits for fits in reference.fits.values())
    del reference, found, expected, initial

    extracting, waiting = extraction(work) if "vision" in cuts else (0, 0)
    for instructions, baseline in baselines.items():
        for cut in cuts:
            training = prepared(work, work.screens, instructions, freeze=cut, epochs=epochs(work, cut))
            ours, details = our_steps(work, training)
            details |= errors[cut] | {"targets_a_second": instructions * len(work.screens) / ours.seconds}
            if cut == "none":
                details["batches_split"] = too_large
            if cut == "vision":
                details["ratio_with_extraction"] = baseline.seconds / (ours.seconds + extracting)
                details |= {"extraction_seconds": extracting, "extraction_waiting_share": waiting}
            yield result(f"train-{cut}" + "-1" * (instructions == 1), ours, baseline, **details)


def independent_queries(work: Workload) -> dict[str, Any]:
    """Against a conversation, token for token: its turns are a few tokens longer.

    Its gradients must be those of the reference, given each instruction as a record of its own.
    """
    initial: dict[str, Tensor] = {}
    checked = prepared(work, work.checked, 2, freeze="vision", queries="independent")
    found = our_gradients(checked, work.device, initial)
    alone = [replace(screen, targets=[target]) for screen in work.checked for target in screen.targets[:2]]
    errors = compare(found, ReferenceTraining(work).gradients(alone, 1, initial))

    screens, settings = work.screens, {"freeze": "vision", "epochs": epochs(work, "vision")}
    if not work.on_gpu:
        # By free memory, the two sides would recompute different numbers of blocks.
        settings |= {"checkpoint_language": False, "epochs": WARM_UP_STEPS + BRANCHED_STEPS}
        screens = screens[:1]
    ours, details = our_steps(work, prepared(work, screens, BRANCHES, queries="independent", **settings))
    baseline, its_details = our_steps(work, prepared(work, screens, BRANCHES, **settings))
    same_tokens = Measured(baseline.seconds * details["tokens"] / its_details["tokens"], baseline.peak_gb)
    return result("train-independent", ours, same_tokens, screenshots=len(screens), **details, **errors)


def different_sizes(work: Workload) -> dict[str, Any]:
    """No size comes twice, in the warm-up or after it, so kernels gain nothing from having met one before."""
    step = ORDINARY_A_STEP if work.on_gpu else len(work.screens)
    sizes = ordinary_sizes(step * epochs(work, "none"), work.device)
    screens = work.other_screens("sizes", sizes, len(sizes))
    initial: dict[str, Tensor] = {}
    checked = work.other_screens("two-sizes", [(448, 224), (224, 224)], 2)
    found = our_gradients(prepared(work, checked, 2, freeze="none"), work.device, initial)
    errors = compare(found, ReferenceTraining(work).gradients(checked, 2, initial))
    ours, details = our_steps(work, prepared(work, screens, 5, freeze="none", batch_size=step))
    figures = {"groundflow_seconds": ours.seconds, "groundflow_peak_gb": ours.peak_gb}
    return {"case": "train-sizes", "screenshots": step, **figures, **details, **errors}
