"""Hides a benchmark's boxes, and checks that the prober's interval covers the true Hit@1 of three sets of clicks.

The prober is audited on half of the screenshots, and judges clicks on the other half.
"""

import argparse
import sys
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from groundflow.backbones.folders import model_folder
from groundflow.config.data import BenchmarkSettings
from groundflow.config.probing import ProberSettings
from groundflow.data.benchmarks.prepare import prepare_benchmark
from groundflow.data.examples import Example
from groundflow.data.jsonl import read_jsonl, write_jsonl
from groundflow.data.predictions import Prediction
from groundflow.probing.audit import audit
from groundflow.probing.results import ProbeMetrics, read_audit
from groundflow.probing.trials import target_point
from groundflow.probing.verdicts import judge

AIMED = {"weak": 0.1, "middling": 0.45, "strong": 0.85}


def click(example: Example, aimed: float, rng: Random) -> Prediction:
    """On the target, around it, or anywhere. These are not the audit's own kinds of click, as a model's are not."""
    assert example.target and example.target.box
    x0, y0, x1, y1 = example.target.box
    if rng.random() < aimed:
        return Prediction(example.id, rng.triangular(x0, x1), rng.triangular(y0, y1))
    if rng.random() < 0.5:
        return Prediction(example.id, rng.gauss((x0 + x1) / 2, 80), rng.gauss((y0 + y1) / 2, 50))
    return Prediction(example.id, rng.uniform(0, example.width), rng.uniform(0, example.height))


def check(settings: ProberSettings, examples: list[Example], images: Path, audit_all: bool, out: Path) -> bool:
    rng, model = Random(settings.seed), model_folder(settings.model)
    screenshots = sorted({example.screenshot for example in examples})
    half = set(rng.sample(screenshots, len(screenshots) // 2))
    hidden = [example for example in examples if audit_all or example.screenshot not in half]
    write_jsonl(out / "audited.jsonl", [example for example in examples if audit_all or example.screenshot in half])
    write_jsonl(out / "hidden.jsonl", [replace(example, target=None) for example in hidden])
    audit(settings, model, out / "audited.jsonl", images, out)
    print(read_audit(out / "audit.json"), flush=True)

    covered = []
    for name, aimed in AIMED.items():
        clicks = [click(example, aimed, rng) for example in hidden]
        truth = sum(e.target.hit(c.x, c.y) for e, c in zip(hidden, clicks, strict=True) if e.target) / len(hidden)
        write_jsonl(out / "clicks.jsonl", clicks)
        judge(settings, model, out / "audit.json", out / "hidden.jsonl", out / "clicks.jsonl", images, out)
        metrics = msgspec.json.decode((out / "metrics.json").read_bytes(), type=ProbeMetrics)
        found = metrics.verdicts
        if found and found.estimate_interval:
            low, high = found.estimate_interval
            covered.append(low <= truth <= high)
            result = f"accepted {found.acceptance_rate:.1%}, estimated {found.estimated_hit_at_1:.1%}"
            result += f" ({low:.1%} to {high:.1%}), {'covered' if covered[-1] else 'NOT COVERED'}"
        else:
            covered.append(False)
            result = f"no estimate. {found.no_estimate if found else metrics.reason}"
        print(f"{name}: true Hit@1 {truth:.1%} of {len(hidden)}, {result}", flush=True)
    return all(covered)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", type=Path, help="a folder in the ScreenSpot-Pro layout")
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--audit-all", action="store_true", help="audit on every screenshot, and judge on the same")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        out = Path(folder)
        prepare_benchmark(BenchmarkSettings(path=arguments.benchmark, layout="screenspot-pro"), True, 1, out, out)
        examples = list(filter(target_point, read_jsonl(out / "examples.jsonl", Example)))
        settings = ProberSettings(model=arguments.model, seed=arguments.seed)
        sys.exit(not check(settings, examples, arguments.benchmark / "images", arguments.audit_all, out))


if __name__ == "__main__":
    main()
