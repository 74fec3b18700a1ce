"""Runs each case beside its baseline, prints the ratios, and writes them to results/bench.json."""

import argparse
import json
import os
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
os.environ.setdefault("TQDM_DISABLE", "1")

import torch

from benchmarks.workload import Workload, draw_screens
from groundflow.backbones.devices import local_device
from tests.true_size import save_true_size

ON_A_BACKBONE = ["prediction", "probing", "training"]
ALONE = ["convert", "florence"]
SCREENS = {"cuda": {"Qwen3.5-0.8B": 24, "Qwen2.5-VL-3B": 12}, "cpu": {"Qwen3.5-0.8B": 4}}


def results(arguments: argparse.Namespace, device: torch.device) -> Iterator[dict[str, Any]]:
    groups = arguments.only
    for name in arguments.models if set(groups) & set(ON_A_BACKBONE) else ():
        with TemporaryDirectory() as folder:
            scratch, count = Path(folder), SCREENS[device.type][name]
            model, screens = save_true_size(name, scratch / name), draw_screens(scratch, range(count), device)
            work = Workload(
                name, model, screens, device, scratch, arguments.instructions, arguments.pack_tokens or "auto"
            )
            for group in (each for each in ON_A_BACKBONE if each in groups):
                for row in import_module(f"benchmarks.{group}").run(work):
                    yield row | {"model": name, "screenshots": count}
    for group in (each for each in ALONE if each in groups):
        yield from import_module(f"benchmarks.{group}").run(device.type)


def main() -> None:
    device = local_device()
    models = SCREENS[device.type]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ON_A_BACKBONE + ALONE, default=ON_A_BACKBONE + ALONE)
    parser.add_argument("--models", nargs="+", choices=models, default=list(models))
    parser.add_argument("--instructions", nargs="+", type=int, choices=[5, 1], default=[5, 1], help="a training record")
    parser.add_argument("--pack-tokens", type=int, help="in training; by default as the workflow chooses")
    parser.add_argument("--out", type=Path, default=Path("results/bench.json"))
    arguments = parser.parse_args()
    hardware = torch.cuda.get_device_name() if device.type == "cuda" else f"{torch.get_num_threads()} CPU threads"
    arguments.out.parent.mkdir(exist_ok=True)
    rows = []
    for row in results(arguments, device):
        rows.append(row | {"hardware": hardware, "torch": torch.__version__})
        arguments.out.write_text(json.dumps(rows, indent=2) + "\n")
        line = f"{row['case']:<15}{row.get('model', ''):<15}{row['ratio']:6.2f}x"
        line += f"{row['groundflow_seconds']:9.2f} s against {row['baseline_seconds']:.2f} s"
        if "groundflow_peak_gb" in row:
            line += f", peak {row['groundflow_peak_gb']:.1f} GB against {row['baseline_peak_gb']:.1f} GB"
        if "ratio_with_extraction" in row:
            line += f"; {row['ratio_with_extraction']:.2f}x counting extraction"
        print(line, flush=True)


if __name__ == "__main__":
    main()
