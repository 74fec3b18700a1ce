"""groundflow's side of a training case: the real stages, and the real loop under a clock."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import torch

from benchmarks.arithmetic import training_flops
from benchmarks.measure import Measured, forget_peak, matrix_product_rate, now, peak_gb
from benchmarks.workload import SIZES, WARM_UP_STEPS, Screen, Workload
from groundflow.cache.record import NOTES_VARIABLE
from groundflow.config.training import TrainedExperiment
from groundflow.training.loop import TrainingLoop
from groundflow.training.train import denormals_flushed
from tests.runs import Run, source_of

EXTRACTED_ON_GPU = 96


class TimedLoop(TrainingLoop):
    """Notes the time, and the time spent waiting for data, before the first step and after each."""

    def take_step(self, batches: Any, rate: float) -> Any:
        if not self.step:
            self.marks = [(now(), batches.waited)]
        taken = super().take_step(batches, rate)
        self.marks.append((now(), batches.waited))
        return taken


@contextmanager
def as_in_training(work: Workload) -> Iterator[None]:
    """For both sides: what the loop sets for itself."""
    torch.compiler.reset()
    torch.set_float32_matmul_precision("high" if work.on_gpu else "highest")
    try:
        with denormals_flushed():
            yield
    finally:
        torch.set_float32_matmul_precision("highest")


def prepared(work: Workload, screens: list[Screen], instructions: int, **settings: Any) -> Run:
    """A record for each screen. All runs share one store of prefeatures."""
    root = Path(mkdtemp(dir=work.scratch))
    samples = [screen.sample(number, instructions) for number, screen in enumerate(screens)]
    defaults = {"backbone": str(work.model), "queries": "conversation", "batch_size": len(screens)}
    experiment = TrainedExperiment(**defaults | {"pack_tokens": work.pack_tokens or "auto"} | settings)
    return Run(experiment, source_of(samples, root, screens[0].path.parent), root, work.scratch).prepare()


def extraction(work: Workload) -> tuple[float, float]:
    """Seconds for the workload's screenshots, and the share of them spent waiting, by extraction's own note.

    The workload's own are its warm-up. It is timed on others, more than a GPU's workers load while the model does.
    """
    prepared(work, work.screens, 5, freeze="vision")
    others = work.other_screens("extraction", SIZES[work.device.type], EXTRACTED_ON_GPU if work.on_gpu else 1)
    os.environ[NOTES_VARIABLE] = str(notes := work.scratch / "extraction" / "notes.jsonl")
    prepared(work, others, 5, freeze="vision")
    del os.environ[NOTES_VARIABLE]
    spent = dict(map(json.loads, notes.read_text().splitlines()))["time"]
    return spent["working"] * len(work.screens) / len(others), spent["waiting for data"] / spent["working"]


def our_steps(work: Workload, run: Run) -> tuple[Measured, dict[str, float]]:
    """The time of one step. The warm-up is reported apart."""
    # Each is a process of its own in real use. Here, earlier graphs would count towards the limit of recompilations.
    torch.compiler.reset()
    forget_peak()
    loop = TimedLoop(run.loader(), run.folder("model"))
    loop.run()
    (began, _), (start, waited_before), (end, waited) = (loop.marks[at] for at in (0, WARM_UP_STEPS, -1))
    timed = list(loop.schedule.batches(WARM_UP_STEPS))
    measured = Measured((end - start) / len(timed), peak_gb())
    dialogues = [loop.loader.objective.dialogue(loop.loader.view(draw).sample) for step in timed for draw in step]
    details = {
        "waiting_share": (waited - waited_before) / (end - start),
        "warm_up_seconds": start - began,
        "tokens": sum(len(dialogue.prompt) for dialogue in dialogues) // len(timed),
        "pack_tokens": loop.packer.pack_tokens,
    }
    if (run.experiment.freeze, run.experiment.objective) == ("none", "mask"):
        rate = matrix_product_rate(work.device, loop.model.backbone.dtype)
        flops = training_flops(loop.model, dialogues) / (end - start)
        details |= {"flops_a_second": flops, "matrix_product_rate": rate, "matrix_product_share": flops / rate}
    return measured, details
