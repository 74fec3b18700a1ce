"""Runs each case beside its baseline, prints the figures with their targets, and adds them to results/bench.json."""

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
os.environ.setdefault("HF_HUB_OFFLINE", "1")

import torch

from benchmarks.targets import judged
from benchmarks.workload import SIZES, Workload, draw_screens
from groundflow.backbones.devices import local_device
from tests.true_size import save_true_size

# The modules, with their cases.
ON_A_BACKBONE = {
    "prediction": ["predict-1", "predict-2", "predict-10"],
    "probing": ["probe"],
    "training": ["train-none", "train-vision", "train-all", "train-independent", "train-sizes"],
    "coordinates": ["train-coordinates"],
    "gradients": ["gradients"],
}
ALONE = {"convert": ["convert"], "florence": ["florence"]}
GROUPS = ON_A_BACKBONE | ALONE
SCREENS = {"cuda": {"Qwen3.5-0.8B": 24, "Qwen2.5-VL-3B": 12}, "cpu": {"Qwen3.5-0.8B": 2}}
FIGURES = ["ratio", "ratio_with_extraction", "matrix_product_share", "closeness", "latency_seconds"]


def results(arguments: argparse.Namespace, device: torch.device) -> Iterator[dict[str, Any]]:
    cases = {case for name in arguments.only for case in GROUPS.get(name, [name])}
    groups = [group for group, its_cases in ON_A_BACKBONE.items() if cases & set(its_cases)]
    for name in arguments.models if groups else ():
        with TemporaryDirectory() as folder:
            scratch, count = Path(folder), arguments.screens or SCREENS[device.type][name]
            model = save_true_size(name, scratch / name)
            screens = draw_screens(scratch, range(count), SIZES[device.type])
            work = Workload(model, screens, device, scratch, cases, arguments.instructions, arguments.pack_tokens)
            for group in groups:
                for row in import_module(f"benchmarks.{group}").run(work):
                    yield {"model": name, "screenshots": count, "precision": work.precision} | row
    for group in (each for each in ALONE if each in cases):
        yield from import_module(f"benchmarks.{group}").run(device.type)


def describe(row: dict[str, Any]) -> str:
    parts = []
    for figure in (each for each in FIGURES if each in row):
        parts.append(f"{figure.replace('_', ' ')} {row[figure]:.2f}")
        if figure in row["targets"]:
            parts[-1] += f" ({'MISSES' if figure in row['missed'] else 'meets'} {row['targets'][figure]})"
    if "baseline_seconds" in row:
        parts.append(f"{row['groundflow_seconds']:.2f} s against {row['baseline_seconds']:.2f} s")
    if "baseline_peak_gb" in row:
        parts.append(f"peak {row['groundflow_peak_gb']:.1f} GB against {row['baseline_peak_gb']:.1f} GB")
    return f"{row['case']:<19}{row.get('model', ''):<15}{row.get('precision', ''):<6}{', '.join(parts)}"


def add_row(row: dict[str, Any], file: Path) -> None:
    """It replaces only an earlier row of the same case, model and hardware."""
    earlier = json.loads(file.read_text()) if file.exists() else []
    others = [each for each in earlier if any(each.get(key) != row.get(key) for key in ("case", "model", "hardware"))]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps([*others, row], indent=2) + "\n")


def main() -> None:
    device = local_device()
    on_gpu, models = device.type == "cuda", SCREENS[device.type]
    cases = [case for its_cases in GROUPS.values() for case in its_cases]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=list(dict.fromkeys([*GROUPS, *cases])),
        default=[case for case in cases if on_gpu or case != "train-sizes"],
        help="cases, or groups of them; by default all, but train-sizes only on a GPU",
    )
    parser.add_argument("--models", nargs="+", choices=models, default=list(models))
    parser.add_argument("--screens", type=int, help=f"in the workload, and so in a training step; by default {models}")
    parser.add_argument(
        "--instructions",
        nargs="+",
        type=int,
        choices=[5, 1],
        default=[5, 1] if on_gpu else [5],
        help="in a training record; by default both on a GPU, and 5 on a CPU",
    )
    parser.add_argument("--pack-tokens", type=int, help="in training; by default as the workflow chooses")
    parser.add_argument("--out", type=Path, default=Path("results/bench.json"))
    arguments = parser.parse_args()
    if arguments.screens is not None and arguments.screens < 1:
        parser.error("--screens must be at least 1")
    hardware = torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} CPU threads"
    for measured in results(arguments, device):
        row = judged(measured, device.type) | {"hardware": hardware, "torch": torch.__version__}
        print(describe(row), flush=True)
        add_row(row, arguments.out)


if __name__ == "__main__":
    main()
