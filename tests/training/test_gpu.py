"""The GPU's kernels and compiled blocks, held against FP32 on the CPU."""

import pytest
import torch

from tests.runs import prepared_run
from tests.tiny_models import FAMILIES
from tests.training.gradients import assert_same, loss_and_gradients

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("queries", "compiled"), [("conversation", True), ("independent", False)])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_gpu_step_equals_a_cpu_step(family, queries, compiled, tiny_backbone, tmp_path):
    settings = {"queries": queries, "lora_dropout": 0}
    expected = loss_and_gradients(prepared_run(tmp_path, tiny_backbone(family), range(4), **settings))
    settings |= {"precision": "bf16", "compile": compiled, "checkpoint_vision": True, "checkpoint_language": compiled}
    run = prepared_run(tmp_path, tiny_backbone(family), range(4), **settings)
    assert_same(loss_and_gradients(run, [(0, 1), (2,), (3,)], torch.device("cuda")), expected, tolerance=0.1)
