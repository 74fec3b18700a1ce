"""The benchmark's cases check their own agreement with the baseline, and raise without it. No time is judged."""

import pytest
import torch

from benchmarks import prediction, probing, training
from benchmarks.workload import SIZES, Workload, draw_screens
from tests.true_size import SHAPES, save_true_size

CPU = torch.device("cpu")


@pytest.mark.slow
def test_every_case_runs_and_agrees_with_the_baseline(tmp_path, monkeypatch):
    monkeypatch.setitem(SHAPES, "narrow", ("qwen3_5", (2048, 128, 256, 4, 2, 1), (2, 64, 128, 2)))
    monkeypatch.setitem(SIZES, "cpu", [(256, 160)])
    model, screens = save_true_size("narrow", tmp_path / "model"), draw_screens(tmp_path, range(2), CPU)
    work = Workload("narrow", model, screens, CPU, tmp_path, instructions=[5])
    rows = {row["case"]: row for group in (prediction, probing, training) for row in group.run(work)}
    assert list(rows) == [
        "predict-2",
        "predict-10",
        "probe",
        "train-none",
        "train-vision",
        "train-all",
        "train-independent",
    ]
    checked = [{name for name in rows[f"train-{cut}"] if name.endswith("gradient_error")} for cut in training.CUTS]
    assert [len(parts) for parts in checked] == [3, 2, 1]


def test_wrong_vision_gradients_are_not_lost_among_the_decoders():
    right = {"decoder.visual_proj.weight": torch.full([9], 100.0), "model.visual.blocks.0.lora_B": torch.ones(9)}
    wrong = right | {"model.visual.blocks.0.lora_B": torch.full([9], 0.5)}
    with pytest.raises(AssertionError, match="visual gradients"):
        training.compare((1.0, wrong), (1.0, right))
