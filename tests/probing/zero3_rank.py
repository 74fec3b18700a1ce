"""One rank of a ZeRO-3 job that asks the prober for a reward in mid-step. Run by test_zero3.py under torchrun."""

import json
import sys
from pathlib import Path

import deepspeed
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText
from transformers.integrations import HfDeepSpeedConfig, is_deepspeed_zero3_enabled

from groundflow.cluster.launch import as_rank
from groundflow.probing.prober import Prober


def main(model, out):
    settings = {"train_micro_batch_size_per_gpu": 1, "zero_optimization": {"stage": 3}}
    deepspeed.init_distributed("gloo")
    _alive = HfDeepSpeedConfig(settings)
    policy = AutoModelForImageTextToText.from_pretrained(model, dtype=torch.float32)
    engine, *_ = deepspeed.initialize(model=policy, optimizer=torch.optim.AdamW(policy.parameters()), config=settings)
    rank = torch.distributed.get_rank()
    prober = Prober(model, precision="fp32")

    rewards = []
    for _ in range(2):
        ids = torch.arange(8)[None]
        loss = engine(input_ids=ids, labels=ids, use_cache=False).loss
        # On one rank only: a model that was split between the ranks would wait for the other for ever.
        if rank == 1:
            rewards += prober.ask([Image.new("RGB", (64, 64), "blue")], ["Is it open?"]).yes.tolist()
        engine.backward(loss * (rewards[-1] if rewards else 1))
        engine.step()

    if rank == 1:
        split = [any(hasattr(weight, "ds_id") for weight in each.parameters()) for each in (policy, prober.backbone)]
        out.write_text(json.dumps({"rewards": rewards, "split": split, "zero3": is_deepspeed_zero3_enabled()}))


with as_rank():
    main(*map(Path, sys.argv[1:]))
