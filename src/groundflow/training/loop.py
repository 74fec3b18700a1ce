"""The training loop, as each rank runs it."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from threading import Event

import numpy as np
import torch
from accelerate.utils import gather_object
from torch import Tensor

from groundflow.backbones.devices import local_device
from groundflow.backbones.packing.prefetch import Prefetcher
from groundflow.cache.record import note
from groundflow.config.generation import GeneratorExperiment
from groundflow.errors import Interrupted, UserError
from groundflow.grounders.base import Grounder
from groundflow.training.batches import Batch, BatchLoader
from groundflow.training.export import merged_backbone
from groundflow.training.logs import RunLog
from groundflow.training.model import TrainingModel
from groundflow.training.optimizer import learning_rate, new_accelerator, new_optimizer
from groundflow.training.progress import RESUME_STATE, snapshot_state, snapshot_steps
from groundflow.training.schedule import Draw, Packer, Schedule
from groundflow.training.state import load_state, restore_moments, save_state, whole_moments, whole_weights
from groundflow.training.validation import count_by_grounder, count_by_head


class TrainingLoop:
    def __init__(
        self,
        loader: BatchLoader,
        out: Path,
        board: Path | None = None,
        make_generator: Callable[..., Grounder] | None = None,
    ) -> None:
        experiment, selection, device = loader.objective.experiment, loader.selection, local_device()
        self.experiment, self.loader, self.out = experiment, loader, out
        self.board, self.make_generator = board, make_generator
        self.schedule = Schedule(experiment, selection.training)
        self.sharded = experiment.strategy != "ddp"
        self.stop_requested = Event()
        if device.type == "cuda":
            torch.cuda.set_device(device)
            torch.set_float32_matmul_precision("high")
        else:
            # accelerate imports DeepSpeed wherever it is installed, and it would warn that it finds no GPU.
            os.environ["DS_ACCELERATOR"] = "cpu"

        self.model = TrainingModel(loader.objective, device)
        self.weights = self.model.trainable()
        saved, self.progress = load_state(out / RESUME_STATE, selection.fingerprint())
        if saved:
            for name, tensor in (self.weights | self.model.statistics()).items():
                tensor.data.copy_(saved[name])
        else:
            self.model.calibrate(map(loader.record, self.schedule.calibration()))

        self.accelerator = new_accelerator(experiment, device)
        self.wrapped, self.optimizer = self.accelerator.prepare(self.model, new_optimizer(self.model, experiment))
        if saved:
            restore_moments(self.weights, self.optimizer, saved, self.step, sharded=self.sharded)

        pack_tokens = experiment.pack_tokens
        if pack_tokens == "auto":
            # The same on all ranks, whatever their GPUs: each works out how many packs the others have.
            pack_tokens = min(gather_object([self.model.execution.pack_tokens(device)]))
        rank, ranks = self.accelerator.process_index, self.accelerator.num_processes
        self.packer = Packer(loader.size, rank, ranks, pack_tokens, in_lockstep=self.sharded)

    @property
    def step(self) -> int:
        """The number of steps taken."""
        return len(self.progress.losses)

    def run(self) -> None:
        experiment, steps = self.experiment, self.schedule.steps
        snapshots = set(snapshot_steps(experiment, steps))
        started = saved_at = time.monotonic()
        with (
            closing(self.prefetch(self.schedule.batches(self.step))) as batches,
            closing(RunLog(self.accelerator, self.board, self.step, steps, self.out)) as log,
        ):
            log.start_trackers(experiment)
            while self.step < steps:
                rate = learning_rate(experiment, self.step, steps)
                loss, grad_norm = self.take_step(batches, rate)
                # The step's one wait for the device. Through it, all ranks also stop or save at the same step.
                save_due = time.monotonic() - saved_at >= 60 * experiment.save_minutes
                wishes = torch.tensor([self.stop_requested.is_set(), save_due]).to(loss)
                mean_loss, stop, save = self.accelerator.reduce(torch.cat([loss[None], wishes]), "mean").tolist()
                if not math.isfinite(mean_loss):
                    raise UserError(f"The loss is {mean_loss} at step {self.step + 1}. Lower learning_rate.")
                self.progress.losses.append(mean_loss)
                log.step(self.progress.losses, rate, float(grad_norm))

                last = self.step == steps
                validation_due = last or self.step in snapshots or self.step % experiment.validation_steps == 0
                if validation_due and len(self.loader.selection.validation):
                    hits, targets = self.validate()
                    self.progress.validation.append((self.step, hits / targets))
                    log.validation(self.step, hits, targets)
                if self.step in snapshots:
                    self.save(snapshot_state(self.step), moments=False)
                if save or stop or last:
                    self.save(RESUME_STATE, moments=True)
                    saved_at = time.monotonic()
                if stop and not last:
                    raise Interrupted(f"Training was told to stop, and is saved at step {self.step}.")
        if self.accelerator.is_main_process:
            note("time", {"working": time.monotonic() - started, "waiting for data": batches.waited})
            note("pack tokens", self.packer.pack_tokens)

    def take_step(self, batches: Iterator[Batch], rate: float) -> tuple[Tensor, Tensor | float]:
        """One optimizer step, over as many packs as this rank has in it. Gives its loss, and the gradients' norm."""
        self.wrapped.train()
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        # Dropout then needs no saved generator to go on as it would have.
        entropy = [self.experiment.seed, self.step, self.accelerator.process_index]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        total = torch.zeros((), device=self.model.device)
        for batch in batches:
            self.accelerator.sync_gradients = batch.last
            with nullcontext() if batch.last or self.sharded else self.accelerator.no_sync(self.wrapped):
                loss = self.wrapped(batch) * batch.weight
                self.accelerator.backward(loss)
            total += loss.detach()
            if batch.last:
                break
        # DeepSpeed has done these three within the last backward pass, and lets them pass.
        grad_norm = self.accelerator.clip_grad_norm_(self.model.parameters(), self.experiment.max_grad_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return total, grad_norm

    @torch.no_grad()
    def validate(self) -> list[int]:
        """Hits, and targets."""
        loader, model, rank, ranks = self.loader, self.model, self.packer.rank, self.packer.ranks
        held_out = [Draw(record) for record in loader.selection.validation.tolist()]
        if settings := loader.objective.generator_settings(loader.selection.summary["system_prompt"]):
            assert self.make_generator, "Validating written answers needs a generator."
            weights = whole_weights(self.weights, sharded=self.sharded)
            backbone = merged_backbone(loader.objective, weights, model.device, model.precision)
            asked = GeneratorExperiment.model_validate({"generator": ""} | settings)
            counts = count_by_grounder(
                self.make_generator(backbone=backbone, experiment=asked), loader, held_out[rank::ranks]
            )
        else:
            size = self.experiment.batch_size * ranks
            with closing(self.prefetch(held_out[at : at + size] for at in range(0, len(held_out), size))) as batches:
                counts = count_by_head(self.wrapped if self.sharded else model, batches)
        return self.accelerator.reduce(torch.tensor(counts, device=model.device), "sum").tolist()

    def save(self, file: Path, *, moments: bool) -> None:
        tensors = whole_weights(self.weights, sharded=self.sharded)
        if moments:
            tensors |= whole_moments(self.weights, self.optimizer, sharded=self.sharded)
        tensors |= {name: buffer.cpu() for name, buffer in self.model.statistics().items()}
        if self.accelerator.is_main_process:
            save_state(self.out / file, tensors, self.progress)
        self.accelerator.wait_for_everyone()

    def prefetch(self, batches: Iterator[list[Draw]]) -> Prefetcher:
        return Prefetcher(self.loader, self.packer.packs(batches), self.model.device, self.experiment.workers)
