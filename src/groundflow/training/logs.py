"""What a run says about itself while it lasts."""

from pathlib import Path
from statistics import fmean

from accelerate import Accelerator
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

LOGGED_POINTS = 1000


class RunLog:
    """Only the first rank writes."""

    def __init__(self, accelerator: Accelerator, done: int, steps: int, out: Path) -> None:
        main = accelerator.is_main_process
        self.interval = max(1, steps // LOGGED_POINTS)
        self.bar = tqdm(desc="Training", total=steps, initial=done, unit="step", disable=not main)
        self.boards = [SummaryWriter(out / "tensorboard", purge_step=done + 1)] if main else []

    def step(self, losses: list[float], learning_rate: float, grad_norm: float) -> None:
        self.bar.set_postfix(loss=f"{losses[-1]:.4f}", refresh=False)
        self.bar.update()
        if len(losses) % self.interval == 0:
            loss = fmean(losses[-self.interval :])
            self._write(len(losses), "train", loss=loss, learning_rate=learning_rate, grad_norm=grad_norm)

    def validation(self, step: int, hits: int, targets: int) -> None:
        if not self.bar.disable:
            tqdm.write(f"Validation at step {step}: Hit@1 {hits / targets:.1%} ({hits:,} of {targets:,} targets)")
        self._write(step, "eval", hit_at_1=hits / targets)

    def close(self) -> None:
        self.bar.close()
        for board in self.boards:
            board.close()

    def _write(self, step: int, group: str, **values: float) -> None:
        for board in self.boards:
            for name, value in values.items():
                board.add_scalar(f"{group}/{name}", value, step)
            board.flush()
