"""Training under each cut, against the reference's one way, which always trains LoRA everywhere."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from benchmarks.arithmetic import training_flops
from benchmarks.measure import Measured, agree, forget_peak, matrix_product_rate, now, peak_gb, result
from benchmarks.reference_training import ReferenceTraining
from benchmarks.workload import Workload, draw_screens
from groundflow.cache.record import NOTES_VARIABLE
from groundflow.config.training import TrainedExperiment
from groundflow.training.loop import TrainingLoop
from groundflow.training.model import TrainingModel
from groundflow.training.schedule import Draw, Pack
from groundflow.training.train import denormals_flushed
from tests.runs import Run, source_of

CUTS = ("none", "vision", "all")
EXTRACTED_ON_GPU = 96
Gradients = tuple[float, dict[str, Tensor]]


class TimedLoop(TrainingLoop):
    """Notes the time, and the time spent waiting for data, before the first step and after each."""

    def take_step(self, batches: Any, rate: float) -> Any:
        if not self.step:
            self.marks = [(now(), batches.waited)]
        taken = super().take_step(batches, rate)
        self.marks.append((now(), batches.waited))
        return taken


def prepared(work: Workload, instructions: int, **settings: Any) -> Run:
    root = work.scratch / f"{instructions}-{settings['freeze']}"
    root.mkdir(exist_ok=True)
    samples = [screen.sample(number, instructions) for number, screen in enumerate(work.screens)]
    experiment = TrainedExperiment(backbone=str(work.model), **{"queries": "conversation"} | settings)
    return Run(experiment, source_of(samples, root, work.screens[0].path.parent), root, work.scratch).prepare()


def extraction(work: Workload) -> tuple[float, float]:
    """Seconds for the workload's screenshots, and the share of them spent waiting, by extraction's own note.

    The workload's own are its warm-up. It is timed on others, more than a GPU's workers load while the model does.
    """
    prepared(work, 5, freeze="vision")
    (folder := work.scratch / "extraction").mkdir()
    seeds = range(len(work.screens), len(work.screens) + (EXTRACTED_ON_GPU if work.on_gpu else len(work.screens)))
    others = replace(work, screens=draw_screens(folder, seeds, work.device), scratch=folder)
    os.environ[NOTES_VARIABLE] = str(notes := folder / "notes.jsonl")
    prepared(others, 5, freeze="vision")
    del os.environ[NOTES_VARIABLE]
    spent = dict(map(json.loads, notes.read_text().splitlines()))["time"]
    return spent["working"] * len(work.screens) / len(seeds), spent["waiting for data"] / spent["working"]


def our_gradients(work: Workload, cut: str, records: list[int], initial: dict[str, Tensor]) -> Gradients:
    """The first call fills `initial` with its LoRA matrices, and later ones start from those."""
    loader = prepared(work, 5, freeze=cut, lora_dropout=0).loader()
    model = TrainingModel(loader.objective, work.device).train()
    weights = {name.removeprefix("backbone."): weight for name, weight in model.trainable().items()}
    for name, weight in weights.items():
        weight.data.copy_(initial.setdefault(name, weight.detach().to("cpu", copy=True)))
    loss = model(loader(Pack([Draw(number) for number in records], 1, True))) / len(records)
    loss.backward()
    return loss.item(), {name: weight.grad.cpu() for name, weight in weights.items()}


def compare(ours: Gradients, theirs: Gradients) -> dict[str, float]:
    """Relative errors. Both sides round to BF16 in every layer, in different places."""
    errors = {"loss_error": agree("the loss", abs(ours[0] / theirs[0] - 1), 0.01)}
    for part in ("decoder", "language_model", "visual"):
        if names := [name for name in ours[1] if part in name.split(".")]:
            a, b = (torch.cat([side[1][name].flatten() for name in names]) for side in (ours, theirs))
            errors[f"{part}_gradient_error"] = agree(f"{part} gradients", ((a - b).norm() / b.norm()).item(), 0.15)
    return errors


def our_epoch(
    work: Workload, cut: str, instructions: int, step_size: int, queries: str = "conversation"
) -> tuple[Measured, dict[str, float]]:
    """Through the real loop. On a GPU the first epoch compiles, and is reported apart."""
    warm_up, epochs = int(work.on_gpu), {"none": 1, "vision": 2, "all": 8}[cut] * (2 if work.on_gpu else 1)
    settings = {"batch_size": step_size, "epochs": warm_up + epochs, "pack_tokens": work.pack_tokens}
    run = prepared(work, instructions, freeze=cut, queries=queries, **settings)
    # Each is a process of its own in real use. Here, earlier graphs would count towards the limit of recompilations.
    torch.compiler.reset()
    forget_peak()
    loop = TimedLoop(run.loader(), run.folder(queries))
    loop.run()
    (began, _), (start, waited_before), (end, waited) = (
        loop.marks[at] for at in (0, warm_up * loop.schedule.steps_per_epoch, -1)
    )
    details = {"waiting_share": (waited - waited_before) / (end - start), "first_epoch_seconds": start - began}
    details["tokens"] = int(loop.loader.selection.tokens.sum())
    details["pack_tokens"] = loop.packer.pack_tokens
    if cut == "none":
        dialogues = [loop.loader.objective.dialogue(each.sample) for each in loop.loader.selection.records]
        details["flops_a_second"] = training_flops(loop.model, dialogues) * epochs / (end - start)
    return Measured((end - start) / epochs, peak_gb()), details


def run(work: Workload) -> Iterator[dict[str, Any]]:
    with denormals_flushed():
        yield from cases(work)


def cases(work: Workload) -> Iterator[dict[str, Any]]:
    torch.compiler.reset()
    if work.on_gpu:
        torch.set_float32_matmul_precision("high")
    step_size, checked = len(work.screens), [0, 1] if work.on_gpu else [0]
    (extracting, waiting), initial = extraction(work), {}
    gradients = {cut: our_gradients(work, cut, checked, initial) for cut in CUTS}
    forget_peak()
    reference = ReferenceTraining(work)
    expected = reference.gradients([work.screens[number] for number in checked], initial)
    errors = {cut: compare(gradients[cut], expected) for cut in CUTS}
    baselines = {instructions: reference.epoch(instructions, step_size) for instructions in work.instructions}
    too_large = sum(not fits for fits in reference.fits.values())
    del reference, gradients, expected, initial

    for instructions, baseline in baselines.items():
        for cut in CUTS:
            ours, details = our_epoch(work, cut, instructions, step_size)
            details |= errors[cut] | {"targets_a_second": instructions * len(work.screens) / ours.seconds}
            if cut == "none":
                details |= {"matrix_product_rate": matrix_product_rate(work.device), "batches_split": too_large}
            if cut == "vision":
                details["ratio_with_extraction"] = baseline.seconds / (ours.seconds + extracting)
                details |= {"extraction_seconds": extracting, "extraction_waiting_share": waiting}
            yield result(f"train-{cut}" + "-1" * (instructions == 1), ours, baseline, **details)
    yield independent_queries(work, step_size)
    torch.set_float32_matmul_precision("highest")


def independent_queries(work: Workload, step_size: int) -> dict[str, Any]:
    """Against a conversation, token for token: its turns are a few tokens longer."""
    ours, details = our_epoch(work, "vision", 24, step_size, "independent")
    baseline, its_details = our_epoch(work, "vision", 24, step_size)
    same_tokens = Measured(baseline.seconds * details["tokens"] / its_details["tokens"], baseline.peak_gb)
    return result("train-independent", ours, same_tokens, **details)
