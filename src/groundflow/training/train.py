"""One training run, on each of its ranks."""

import errno
import os
import shutil
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from torch._dynamo.exc import ShortenTraceback
from transformers.integrations.deepspeed import unset_hf_deepspeed_config

from groundflow.backbones.devices import local_device
from groundflow.cache.digests import sha256_file, sha256_value
from groundflow.cache.record import note
from groundflow.config.training import TrainedExperiment
from groundflow.data.jsonl import write_json
from groundflow.data.sources import SourceFiles
from groundflow.errors import UserError
from groundflow.prefeatures.pool import read_shard_list
from groundflow.prefeatures.reader import Prefeatures
from groundflow.prefeatures.recipe import Recipe
from groundflow.prefeatures.selection import Selection
from groundflow.training.batches import BatchLoader
from groundflow.training.export import export
from groundflow.training.model import TrainingModel
from groundflow.training.progress import Progress
from groundflow.training.state import load_state
from groundflow.training.trainer import LOGGED_POINTS, Seg2ClickTrainer

STANDARDISING_RECORDS = 64


def train(
    experiment: TrainedExperiment,
    backbone: Path,
    sources: Sequence[SourceFiles],
    selection: Path,
    manifest_folder: Path,
    store: Path,
    out: Path,
) -> None:
    recipe, records = Recipe.of(experiment, backbone), Selection(selection)
    prefeatures = Prefeatures(read_shard_list(store, manifest_folder))
    loader = BatchLoader(recipe, records, [source.images for source in sources], prefeatures)
    with _plain_failures(out), denormals_flushed():
        trainer = build_trainer(loader, out)
        with closing(trainer.batches):
            if trainer.step < trainer.schedule.steps:
                _run(trainer)
        if trainer.is_world_process_zero():
            # Or the backbone that is loaded for the export would be sharded too.
            unset_hf_deepspeed_config()
            weights, progress = load_state(trainer.state_path, trainer.progress.fingerprint)
            export(recipe, weights, trainer.model.dtype, records.summary["system_prompt"], out)
            _write_summary(progress, records, out)
            shutil.rmtree(trainer.state_path.parent)


def build_trainer(loader: BatchLoader, out: Path) -> Seg2ClickTrainer:
    experiment, selection, device = loader.recipe.experiment, loader.selection, local_device()
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.set_float32_matmul_precision("high")
    model = TrainingModel(loader.recipe, device)
    sample = np.random.default_rng(experiment.seed).permutation(selection.training)[:STANDARDISING_RECORDS]
    model.fit_standardisers(map(loader.record, sample.tolist()))
    data = [sha256_file(path) for path in (selection.records.path, selection.folder / "selection.npz")]
    return Seg2ClickTrainer(model, loader, sha256_value([experiment.keyed(), data]), out)


def _run(trainer: Seg2ClickTrainer) -> None:
    previous = signal.signal(signal.SIGTERM, lambda *_: trainer.stop_requested.set())
    started = time.perf_counter()
    try:
        trainer.train()
    finally:
        signal.signal(signal.SIGTERM, previous)
    if trainer.is_world_process_zero():
        note("time", {"working": time.perf_counter() - started, "waiting for data": trainer.batches.waited})
        note("pack tokens", trainer.schedule.pack_tokens)


def _write_summary(progress: Progress, selection: Selection, out: Path) -> None:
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
        raise UserError(f"torch.compile failed. It needs a C compiler; or set `compile: false`. {error}") from error
    except (torch.OutOfMemoryError, MemoryError, OSError, SafetensorError, RuntimeError) as error:
        if isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error):
            raise UserError(
                "Training ran out of memory. Set checkpoint_vision and checkpoint_language, or a low pack_tokens; "
                "the run then goes on from its last checkpoint."
            ) from error
        if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
            raise UserError(
                f"The disk that holds {out} is full ({error}). Free some space; the run then goes on from its last "
                "checkpoint."
            ) from error
        raise
