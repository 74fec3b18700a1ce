"""How far a training run has come. `groundflow status` reads this, so it imports no torch."""

from pathlib import Path
from typing import Any

import msgspec
from safetensors import safe_open

from groundflow.config.training import TrainedExperiment

RESUME_STATE = Path(".resume", "state.safetensors")
SNAPSHOTS = "snapshots"


class Progress(msgspec.Struct):
    fingerprint: str
    """The digest of the data. In version 1 it covered the settings too, and so is not compared."""
    losses: list[float] = []
    """One for each step taken."""
    validation: list[tuple[int, float]] = []
    version: int = 2


def read_progress(state: Path) -> Progress:
    file: Any = safe_open(state, "numpy")
    return msgspec.json.decode(file.metadata()["progress"], type=Progress)


def saved_step(out: Path) -> int:
    """The step from which the run in this folder would go on."""
    return len(read_progress(out / RESUME_STATE).losses) if (out / RESUME_STATE).exists() else 0


def snapshot_steps(experiment: TrainedExperiment, steps: int) -> list[int]:
    """The last step is always among them."""
    every = experiment.snapshot_steps
    return [*range(every, steps, every), steps] if every else []


def snapshot_state(step: int) -> Path:
    """Where a snapshot's weights wait for the export."""
    return RESUME_STATE.with_stem(f"step-{step}")
