"""transformers' Trainer, taking each step as a stream of packs."""

import time
import warnings
from collections.abc import Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import torch
from accelerate.utils import gather_object
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm
from transformers import ProgressCallback, Trainer, TrainerCallback
from transformers.integrations import TensorBoardCallback

from groundflow.backbones.packing.prefetch import Prefetcher
from groundflow.errors import Interrupted, UserError
from groundflow.training.arguments import arguments
from groundflow.training.batches import Batch, BatchLoader
from groundflow.training.model import TrainingModel
from groundflow.training.progress import RESUME_STATE, Progress
from groundflow.training.schedule import Pack, Schedule
from groundflow.training.state import (
    load_state,
    restore_moments,
    save_state,
    whole_moments,
    whole_weights,
)

LOGGED_POINTS = 1000


class Seg2ClickTrainer(Trainer):
    def __init__(self, model: TrainingModel, loader: BatchLoader, fingerprint: str, out: Path) -> None:
        self.experiment, self.loader = model.experiment, loader
        self.sharded = self.experiment.strategy != "ddp"
        self.weights = model.trainable()
        self.state_path = out / RESUME_STATE
        self.progress: Progress
        self._saved, self.progress = load_state(self.state_path, fingerprint)
        if self._saved:
            for name, tensor in {**self.weights, **model.statistics()}.items():
                tensor.data.copy_(self._saved[name])
        self._matrices = [name for name, weight in model.named_parameters() if weight.ndim > 1]
        self.stop_requested = Event()
        self._saved_at = time.monotonic()
        self._stopping = self._saving = False

        args = arguments(self.experiment, model.device, out)
        selection, ranks = loader.selection, (args.process_index, args.world_size)
        self.schedule = Schedule(self.experiment, selection.training, selection.tokens, *ranks, _pack_tokens(model))
        args.max_steps, args.logging_steps = self.schedule.steps, max(1, self.schedule.steps // LOGGED_POINTS)
        super().__init__(model=model, args=args, callbacks=[_Hooks(self)])
        self.remove_callback(ProgressCallback)
        if self.is_world_process_zero():
            writer = SummaryWriter(out / "tensorboard", purge_step=self.step + 1)
            self.add_callback(TensorBoardCallback(writer))
        self.batches = self._prefetch(self.schedule.packs(self.step))

    @property
    def step(self) -> int:
        return len(self.progress.losses)

    def get_train_dataloader(self) -> list[dict[str, Any]]:
        """Trainer only counts the steps. A step's packs vary in number, and are taken as they become ready."""
        return [{}] * (self.schedule.steps - self.step)

    def num_examples(self, dataloader: Any) -> int:
        return len(self.schedule.records)

    def get_decay_parameter_names(self, model: Any) -> list[str]:
        return self._matrices

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        model.train()
        # Dropout then needs no saved generator to go on as it would have.
        entropy = [self.experiment.seed, self.step, self.args.process_index]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        total = torch.zeros((), device=self.args.device)
        for batch in self.batches:
            self.accelerator.sync_gradients = batch.last
            with nullcontext() if batch.last or self.sharded else self.accelerator.no_sync(model):
                loss = model(batch) * batch.weight
                self.accelerator.backward(loss)
            total += loss.detach()
            if batch.last:
                break
        # The step's one wait for the device. Through it, all ranks also stop or save at the same step.
        due = time.monotonic() - self._saved_at >= 60 * self.experiment.save_minutes
        wishes = torch.tensor([self.stop_requested.is_set(), due], dtype=total.dtype).to(total.device)
        mean, self._stopping, self._saving = self.accelerator.reduce(torch.cat([total[None], wishes]), "mean").tolist()
        if not np.isfinite(mean):
            raise UserError(f"The loss is {mean} at step {self.step + 1}. Lower learning_rate.")
        self.progress.losses.append(mean)
        return total

    def resume(self) -> None:
        if self.step:
            restore_moments(self.weights, self.optimizer, self._saved, self.step, sharded=self.sharded)
            self.state.global_step = self._globalstep_last_logged = self._initial_global_step = self.step
            self.lr_scheduler.last_epoch = self.step - 1
            with warnings.catch_warnings(action="ignore"):
                self.lr_scheduler.step()
        self._saved = {}

    def finish_step(self) -> None:
        finished = self.step == self.schedule.steps
        if len(self.loader.selection.validation) and (finished or self.step % self.experiment.validation_steps == 0):
            self.validate()
        if self._saving or self._stopping or finished:
            self.save()
        if self._stopping and not finished:
            raise Interrupted(f"Training was told to stop, and is saved at step {self.step}.")

    def save(self) -> None:
        tensors = whole_weights(self.weights, sharded=self.sharded)
        tensors |= whole_moments(self.weights, self.optimizer, sharded=self.sharded)
        tensors |= {name: buffer.cpu() for name, buffer in self.model.statistics().items()}
        if self.is_world_process_zero():
            save_state(self.state_path, tensors, self.progress)
        self.accelerator.wait_for_everyone()
        self._saved_at = time.monotonic()

    @torch.no_grad()
    def validate(self) -> None:
        selection, size = self.loader.selection, self.experiment.batch_size * self.args.world_size
        held_out = selection.validation.tolist()
        packs = [pack for at in range(0, len(held_out), size) for pack in self.schedule.share(held_out[at : at + size])]
        model = self.model_wrapped if self.sharded else self.model
        model.eval()
        hits = torch.zeros((), device=self.args.device)
        with closing(self._prefetch(iter(packs))) as batches:
            for batch in batches:
                hits += model(batch) * bool(batch.weight)
        rate = self.accelerator.reduce(hits, "sum").item() / selection.targets[held_out].sum()
        self.progress.validation.append((self.step, float(rate)))
        should_log = self.control.should_log
        self.log({"eval_hit_at_1": float(rate)})
        self.control.should_log = should_log

    def _prefetch(self, packs: Iterator[Pack]) -> Prefetcher[Pack, Batch]:
        return Prefetcher(self.loader, packs, self.args.device, self.experiment.workers)


def _pack_tokens(model: TrainingModel) -> int:
    """The same on all ranks, whatever their GPUs: each works out how many packs the others have."""
    if (setting := model.experiment.pack_tokens) != "auto":
        return setting
    return min(gather_object([model.execution.pack_tokens(model.device)]))


class _Hooks(TrainerCallback):
    def __init__(self, trainer: Seg2ClickTrainer) -> None:
        self.trainer = trainer

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.trainer.resume()
        quiet = not state.is_world_process_zero
        self.bar = tqdm(desc="Training", total=state.max_steps, initial=self.trainer.step, unit="step", disable=quiet)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar.set_postfix(loss=f"{self.trainer.progress.losses[-1]:.4f}", refresh=False)
        self.bar.update()
        self.trainer.finish_step()

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar.close()
