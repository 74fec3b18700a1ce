"""The benchmark's cases check their own agreement with the baseline, and raise without it. No time is judged."""

import json
import subprocess
import sys

import pytest
import torch

from benchmarks.agreement import Gradients, compare
from benchmarks.gradients import Bf16Products
from benchmarks.targets import TARGETS, judged
from tests.project import REPOSITORY

NARROW = """
from benchmarks import __main__ as bench
from benchmarks.workload import ORDINARY_MEGAPIXELS, SIZES
from tests.true_size import SHAPES, save_true_size

SHAPES["narrow"] = "qwen3_5", (2048, 128, 256, 4, 2, 1), (2, 64, 128, 2)
bench.save_true_size = lambda name, folder: save_true_size(name, folder, decoder_channels=64)
bench.SCREENS["cpu"], SIZES["cpu"], ORDINARY_MEGAPIXELS["cpu"] = {"narrow": 2}, [(256, 160)], (0.02, 0.04)
bench.main()
"""


@pytest.mark.slow
def test_every_case_runs_and_agrees_with_the_baseline(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (out := tmp_path / "bench.json").write_text('[{"case": "earlier"}]')
    groups = ["prediction", "probing", "training", "coordinates", "gradients"]
    subprocess.run([sys.executable, "-c", NARROW, "--out", out, "--only", *groups], cwd=REPOSITORY, check=True)
    rows = {row["case"]: row for row in json.loads(out.read_text())}
    assert rows.keys() == {"earlier", *TARGETS} - {"convert", "convert-unindented", "florence"}
    cases = ["none", "vision", "all", "independent", "sizes", "coordinates"]
    checked = [{name for name in rows[f"train-{case}"] if name.endswith("gradient_error")} for case in cases]
    assert [len(parts) for parts in checked] == [3, 2, 1, 2, 3, 2]


def test_wrong_vision_gradients_are_not_lost_among_the_decoders():
    right = {"decoder.visual_proj.weight": torch.full([9], 100.0), "model.visual.blocks.0.lora_B": torch.ones(9)}
    wrong = right | {"model.visual.blocks.0.lora_B": torch.full([9], 0.5)}
    with pytest.raises(AssertionError, match="visual gradients"):
        compare(Gradients(1.0, wrong, "layers"), Gradients(1.0, right))


def test_each_figure_is_held_to_its_own_devices_target():
    row = {"case": "train-vision", "ratio": 11, "ratio_with_extraction": 2}
    assert judged(row, "cuda")["missed"] == ["ratio_with_extraction"]
    assert judged(row, "cpu")["missed"] == []


def test_emulated_products_sum_in_fp32_and_round_once():
    total, ones = torch.full([1, 1], 256.0).bfloat16(), torch.ones(1, 259).bfloat16()
    with Bf16Products():
        total.addmm_(ones, ones.T)
    assert total.item() == 516
