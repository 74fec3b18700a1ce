import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from groundflow.probing.prober import Prober


@pytest.mark.slow
def test_the_prober_loads_whole_inside_a_zero3_process(tiny_backbone, tmp_path):
    model, out = tiny_backbone("qwen2_vl"), tmp_path / "result.json"
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])  # for ninja
    subprocess.run(
        [*torchrun, "--nproc-per-node=2", Path(__file__).with_name("zero3_rank.py"), model, out],
        env=os.environ | {"DS_ACCELERATOR": "cpu", "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "PATH": path},
        check=True,
        timeout=600,
    )
    [alone] = Prober(model, precision="fp32").ask([Image.new("RGB", (64, 64), "blue")], ["Is it open?"]).yes.tolist()
    expected = {"rewards": pytest.approx([alone] * 2, abs=1e-4), "split": [True, False], "zero3": True}
    assert json.loads(out.read_text()) == expected
