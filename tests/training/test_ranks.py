import json
import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from groundflow.errors import Interrupted
from groundflow.training.loop import TrainingLoop
from groundflow.training.schedule import Packer, Schedule, Size
from tests.runs import prepared_run, tiny_experiment

VARIANTS = {
    "mask": {},
    "attention": {"read_attention": True, "location_loss": 1},
    "coordinates": {"objective": "coordinates"},
}


@given(st.lists(st.integers(1, 900), min_size=1, max_size=40), st.integers(1, 5), st.sampled_from(["ddp", "zero2"]))
def test_ranks_share_each_step_exactly_and_evenly(tokens, ranks, strategy):
    experiment = tiny_experiment("any", batch_size=9, epochs=2, strategy=strategy)
    tokens = np.array(tokens)
    schedule = Schedule(experiment, np.arange(len(tokens)))
    packers = [
        Packer(lambda draw: Size(tokens[draw.record], 1), n, ranks, 700, strategy != "ddp") for n in range(ranks)
    ]

    def lengths(draws):
        return tokens[[draw.record for draw in draws]]

    batches = list(schedule.batches())
    assert sorted(draw.record for batch in batches for draw in batch) == sorted([*range(len(tokens))] * 2)
    assert list(schedule.batches(start=1)) == batches[1:]
    for batch in batches:
        shares = [packer.share(batch) for packer in packers]
        real = [[draw for pack in share if pack.weight for draw in pack.draws] for share in shares]
        assert sorted(draw for draws in real for draw in draws) == sorted(batch)
        assert np.ptp([lengths(draws).sum() for draws in real]) <= lengths(batch).max()
        assert sum(pack.weight * len(pack.draws) for share in shares for pack in share) == pytest.approx(ranks)
        assert strategy == "ddp" or len({len(share) for share in shares}) == 1
        for share in shares:
            assert [pack.last for pack in share] == [False] * (len(share) - 1) + [True]
            assert all(len(pack.draws) == 1 or lengths(pack.draws).sum() <= 700 for pack in share)


@pytest.fixture(scope="module")
def alone(request, tiny_backbone, tmp_path_factory):
    """Five records to train on, so that one step leaves a rank with none."""
    settings = {"lora_dropout": 0, "max_steps": 5, "pack_tokens": 200, "validation_share": 0.2, "weight_decay": 0.1}
    settings |= VARIANTS[request.param]
    run = prepared_run(tmp_path_factory.mktemp("ranks"), tiny_backbone("qwen3_5"), range(7), **settings)
    run.train()
    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("alone", "strategy"),
    [("mask", "ddp"), ("mask", "zero2"), ("mask", "zero3"), ("attention", "zero3"), ("coordinates", "zero3")],
    indirect=["alone"],
)
def test_two_ranks_take_over_from_one_and_end_where_it_does(alone, strategy):
    first = TrainingLoop(alone.loader(), alone.folder(strategy))
    first.stop_requested.set()
    with pytest.raises(Interrupted):
        first.run()

    run = replace(alone, experiment=alone.experiment.model_copy(update={"strategy": strategy, "pack_tokens": "auto"}))
    (file := alone.root / f"{strategy}.pickle").write_bytes(pickle.dumps(run))
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "-m", "tests.training.rank", file, strategy]
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"  # noqa: PTH120
    subprocess.run(command, check=True, timeout=600, env=os.environ | {"DS_ACCELERATOR": "cpu", "PATH": path})

    one, two = (json.loads((alone.folder(name) / "training.json").read_text()) for name in ("model", strategy))
    assert np.array(two["loss"]) == pytest.approx(np.array(one["loss"]), rel=1e-4)
    assert two["validation"] == one["validation"]
    for name in (file.name for file in alone.folder("model").glob("*.safetensors")):
        expected, found = (load_file(alone.folder(folder) / name) for folder in ("model", strategy))
        torch.testing.assert_close(found, expected, atol=2e-4, rtol=0)
