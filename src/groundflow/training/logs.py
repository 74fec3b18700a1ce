"""What a run says about itself while it lasts: in its log, to TensorBoard, and to the trackers of `report_to`."""

import json
import os
import shutil
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

from accelerate import Accelerator
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from groundflow.cache.files import write_atomically
from groundflow.config.training import TrainedExperiment
from groundflow.errors import UserError
from groundflow.training.progress import RESUME_STATE

LOGGED_POINTS = 1000


class RunLog:
    """Only the first rank writes. `board` is a further folder for TensorBoard, which has the experiment's name."""

    def __init__(self, accelerator: Accelerator, board: Path | None, done: int, steps: int, out: Path) -> None:
        self.accelerator, self.board, self.out = accelerator, board, out
        self.interval = max(1, steps // LOGGED_POINTS)
        self.bar = tqdm(
            desc="Training", total=steps, initial=done, unit="step", disable=not accelerator.is_main_process
        )
        self.writers = []
        if accelerator.is_main_process:
            folders = [out / "tensorboard"]
            if board:
                # It may hold an earlier model's events, or lack those from before the experiment was renamed.
                shutil.rmtree(board, ignore_errors=True)
                folders[0].mkdir(exist_ok=True)
                folders.append(shutil.copytree(folders[0], board))
            self.writers = [SummaryWriter(folder, purge_step=done + 1) for folder in folders]

    def start_trackers(self, experiment: TrainedExperiment) -> None:
        """A resumed run goes on in the same run of each tracker."""
        if not (experiment.report_to and self.accelerator.is_main_process):
            return
        for tracker in experiment.report_to:
            # accelerate would leave it out without a word.
            if not find_spec(tracker):
                raise UserError(f"report_to names {tracker}, which is not installed. Run `pip install {tracker}`.")
        file = self.out / RESUME_STATE.with_name("trackers.json")
        runs = json.loads(file.read_bytes()) if file.exists() else {}
        name, logs = (self.board.name, self.board.parents[1]) if self.board else (None, None)
        options = {
            "wandb": {"name": name, "id": runs.get("wandb"), "resume": "allow", "dir": logs},
            "mlflow": {"run_name": name, "run_id": runs.get("mlflow")},
        }
        try:
            self.accelerator.init_trackers(os.environ.get("WANDB_PROJECT", "groundflow"), experiment.keyed(), options)
        except Exception as error:  # each tracker fails in its own way
            raise UserError(f"A tracker could not start: {error}\nFix that, or remove `report_to`.") from error
        for each in self.accelerator.trackers:
            runs[each.name] = each.tracker.id if each.name == "wandb" else each.tracker.info.run_id
        write_atomically(file, json.dumps(runs).encode())

    def step(self, losses: list[float], learning_rate: float, grad_norm: float) -> None:
        self.bar.set_postfix(loss=f"{losses[-1]:.4f}", refresh=False)
        self.bar.update()
        if len(losses) % self.interval == 0:
            loss = fmean(losses[-self.interval :])
            values = {"train/loss": loss, "train/learning_rate": learning_rate, "train/grad_norm": grad_norm}
            self._write(values, len(losses))

    def validation(self, step: int, hits: int, targets: int) -> None:
        if self.accelerator.is_main_process:
            tqdm.write(f"Validation at step {step}: Hit@1 {hits / targets:.1%} ({hits:,} of {targets:,} targets)")
        self._write({"eval/hit_at_1": hits / targets}, step)

    def close(self) -> None:
        self.bar.close()
        for writer in self.writers:
            writer.close()
        for tracker in self.accelerator.trackers:
            tracker.finish()

    def _write(self, values: dict[str, float], step: int) -> None:
        for writer in self.writers:
            for name, value in values.items():
                writer.add_scalar(name, value, step)
            writer.flush()
        try:
            self.accelerator.log(values, step)
        except Exception as error:  # each tracker fails in its own way, and none is worth a run
            tqdm.write(f"Step {step} could not be reported: {error}")
