"""What each stage gives on one small project. `python -m tests.workflow.golden` records it in golden.json.

A new Pillow can write the same screens as other bytes. Then delete golden.json, and check that only digests change.
"""

import base64
import hashlib
import json
import math
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.torch import load_file

from groundflow.plan.versions import VERSIONS
from tests.project import Project, plan_of
from tests.tiny_models import save_tiny_backbone

GOLDEN = Path(__file__).with_suffix(".json")
# Each release writes the report anew, and TensorBoard's files hold times.
UNRECORDED = re.compile(r"write_report|.*tensorboard/.*")
NUMBER = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")
# These are made of floats, whose last digits depend on the processor.
OF_FLOATS = re.compile(r'[0-9a-f]{64}(?=\.safetensors)|(?<=safetensors": ")\w+|(?<="sha256": ")\w+')
MASK = re.compile(r'(?<="mask":")[^"]+')


def build(folder):
    project, model = Project(folder), "./tiny"
    save_tiny_backbone("qwen2_5_vl", project / "tiny")
    (project / "clicks.jsonl").write_text('{"id": "screens_0", "x": 30, "y": 20}\n')
    small = {"max_pixels": 12_544, "precision": "fp32"}
    training = {"backbone": model, "max_steps": 2, "batch_size": 2, "decoder_channels": 8, "lora_rank": 2} | small
    project.configure(
        screens={"drawn": {"count": 6, "seed": 1}},
        sources={"mine": project.add_data("mine", 4)},
        benchmarks={"drawn": {"path": "results/screens/drawn/screens.json", "layout": "conversations"}},
        experiments={
            "masks": training | {"freeze": 2},
            "cropped": training
            | {"freeze": "vision", "objective": "coordinates", "augment": True, "snapshot_steps": 2},
            "zoomed": {"refine": "masks", "zoom": True, "zoom_size": 256},
            "written": {"generator": model} | small,
            "theirs": {"predictions": {"drawn": "clicks.jsonl"}},
        },
        prober={"model": model, "audit_examples": 16, "clicks": 2, "screen_labels": ["mine"]} | small,
    )
    project.run(
        "evaluate", "results/validation/masks.json", "results/labels/mine", "results/probe/theirs/drawn/metrics.json"
    )
    return project


def outputs_of(project):
    found = {}
    for name, job in plan_of(project / "my.yaml").jobs.items():
        if (project / job.link).exists() and not UNRECORDED.fullmatch(name):
            record = project.record(name)
            versions = [record.stage_version, *(v for k, v in record.settings.items() if k.startswith("version of"))]
            files = {file: summary(project / job.link / file) for file in record.outputs if not UNRECORDED.match(file)}
            found[name] = {"versions": versions, "after": job.upstream(), "files": files}
    return found


def summary(path):
    """A digest of all but the floats, and a few sums of those."""
    if path.suffix == ".safetensors":
        tensors = dict(sorted(load_file(path).items()))
        text = str({name: (tensor.dtype, tensor.shape) for name, tensor in tensors.items()})
        return _summary(text, np.concatenate([tensor.double().numpy().ravel() for tensor in tensors.values()]))
    if path.suffix == ".png":
        return _summary(hashlib.sha256(Image.open(path).tobytes()).hexdigest(), [])
    if path.suffix not in (".json", ".jsonl", ".csv"):
        return _summary(base64.b64encode(path.read_bytes()).decode(), [])
    text = OF_FLOATS.sub("", MASK.sub("", path.read_text())) if path.name != "tokenizer.json" else path.read_text()
    text = re.sub(r'(vision|final|block-\d+)-\w{64}|"transformers_version": ".*"|"revision": ".*"', "", text)
    text = text.replace('"local_files_only": true', '"local_files_only": false')  # It follows HF_HUB_OFFLINE.
    if path.name == "blobs.json":  # Shards are also cut by the clock.
        return _summary("", [])
    return _summary(NUMBER.sub("#", text), [float(number) for number in NUMBER.findall(text)])


def _summary(text, numbers):
    sizes = np.abs(numbers)
    sums = [float(f"{(sizes * weights).sum():.6g}") for weights in (1, np.arange(len(sizes)) % 7)] if len(sizes) else []
    return [hashlib.sha256(text.encode()).hexdigest()[:16], *sums]


def differences(old, new):
    """The files of one job that differ by more than rounding."""

    def same(one, other):
        close = (math.isclose(a, b, rel_tol=2e-4, abs_tol=1e-6) for a, b in zip(one[1:], other[1:], strict=False))
        return one[0] == other[0] and all(close)

    names = {**old["files"], **new["files"]}
    return [name for name in names if not same(old["files"].get(name, [""]), new["files"].get(name, [None]))]


def unversioned_changes(golden, found):
    """The jobs whose output changed although their inputs and their version did not."""
    changed = {name: files for name in found if name in golden and (files := differences(golden[name], found[name]))}
    return {
        name: files
        for name, files in changed.items()
        if golden[name]["versions"] == found[name]["versions"] and not changed.keys() & set(found[name]["after"])
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        now = outputs_of(build(Path(folder)))
    if faults := unversioned_changes(json.loads(GOLDEN.read_text()) if GOLDEN.exists() else {}, now):
        sys.exit(f"First raise these stages' versions in plan/versions.py (now {VERSIONS}): {faults}")
    GOLDEN.write_text(
        "{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(now[name])}" for name in sorted(now)) + "\n}\n"
    )
