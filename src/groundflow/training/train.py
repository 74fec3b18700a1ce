"""One training run, on each of its ranks."""

import errno
import os
import shutil
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from torch._dynamo.exc import ShortenTraceback

from groundflow.config.training import TrainedExperiment
from groundflow.data.jsonl import write_json
from groundflow.data.sources import SourceFiles
from groundflow.errors import UserError
from groundflow.grounders.base import Grounder
from groundflow.prefeatures.pool import read_shard_list
from groundflow.training.batches import BatchLoader
from groundflow.training.export import chosen_step, export
from groundflow.training.logs import LOGGED_POINTS
from groundflow.training.loop import TrainingLoop
from groundflow.training.objectives import Objective
from groundflow.training.progress import RESUME_STATE, Progress
from groundflow.training.selected import Selection


def train(
    experiment: TrainedExperiment,
    backbone: Path,
    sources: Sequence[SourceFiles],
    selection: Path,
    manifest_folder: Path | None,
    store: Path,
    out: Path,
    weights: Sequence[float] = (),
    board: Path | None = None,
    make_generator: Callable[..., Grounder] | None = None,
) -> None:
    """`manifest_folder` is None where no prefeatures are stored.

    `make_generator` validates written answers. It is passed in, so that a mask model's key holds no generation code.
    """
    shards = read_shard_list(store, manifest_folder) if manifest_folder else []
    loader = BatchLoader.of(experiment, backbone, selection, sources, shards, weights)
    objective, records = loader.objective, loader.selection
    with _plain_failures(out), denormals_flushed():
        loop = TrainingLoop(loader, out, board, make_generator)
        previous = signal.signal(signal.SIGTERM, lambda *_: loop.stop_requested.set())
        try:
            loop.run()
        finally:
            signal.signal(signal.SIGTERM, previous)
        if loop.accelerator.is_main_process:
            export(objective, loop.model.precision, records.summary["system_prompt"], loop.progress, out)
            _write_summary(objective, loop.progress, records, out)
            shutil.rmtree(out / RESUME_STATE.parent)


def _write_summary(objective: Objective, progress: Progress, selection: Selection, out: Path) -> None:
    losses = np.array(progress.losses)
    spans = np.array_split(np.arange(len(losses)), min(len(losses), LOGGED_POINTS))
    summary = {
        "version": 1,
        "steps": len(losses),
        **selection.summary["training"],
        "loss": [(int(span[-1]) + 1, float(losses[span].mean())) for span in spans],
        "validation": progress.validation,
        "selection": selection.summary,
    }
    if objective.experiment.keep_best:
        summary["chosen_step"] = chosen_step(objective, progress)
    write_json(out / "training.json", summary)


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Background pixels' gradients underflow, and a CPU is many times slower on denormal numbers."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def _plain_failures(out: Path) -> Iterator[None]:
    try:
        yield
    except ShortenTraceback as error:
        raise UserError(f"torch.compile failed. Install a C compiler, or set `compile: false`. {error}") from error
    except (torch.OutOfMemoryError, MemoryError, OSError, SafetensorError, RuntimeError) as error:
        if isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error):
            raise UserError(
                "Training ran out of memory. Set checkpoint_vision and checkpoint_language to true, "
                "or lower pack_tokens. The run then resumes from its last save."
            ) from error
        if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
            raise UserError(
                f"The disk that holds {out} is full ({error}). Free some space, and the run will resume."
            ) from error
        raise
