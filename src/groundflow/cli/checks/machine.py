"""GPUs, kernels and disk space."""

import os
import re
import shutil
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from statistics import mean

import torch

from groundflow.cache.store import STORE
from groundflow.cli.checks.data import SourceEstimate
from groundflow.cli.checks.findings import Findings
from groundflow.cli.checks.models import Models
from groundflow.config.root import Config
from groundflow.config.training import TrainedExperiment
from groundflow.data.sampling import Choice
from groundflow.errors import UserError
from groundflow.plan.inputs.training import trained

BF16_BYTES = 2
CAPABILITIES = {"K80": (3, 7), "P100": (6, 0), "P40": (6, 1), "V100": (7, 0), "H100": (9, 0), "H200": (9, 0)}
LINEAR_KERNELS = {
    "fla": "`pip install flash-linear-attention`",
    "causal_conv1d": "`pip install --no-build-isolation causal-conv1d`, which needs a CUDA compiler",
}


def check_gpus(config: Config, findings: Findings, on_slurm: bool) -> None:
    with findings.about("GPUs"):
        for name, capability in _capabilities(config, on_slurm).items():
            _require_kernels_for(name, capability)
        if on_slurm:
            return
        found, wanted = torch.cuda.device_count(), config.resources.training.gpus
        if 0 < found < wanted:
            raise UserError(
                f"`resources.train.gpus` is {wanted}, and this machine has {found}. Lower it, or use Slurm."
            )
        if found:
            gpu = torch.cuda.get_device_properties(0)
            findings.ok(f"{found} x {gpu.name}, {gpu.total_memory / 2**30:.0f} GiB; training uses {max(wanted, 1)}")
        elif shutil.which("nvidia-smi"):
            findings.warn(
                f"there is an NVIDIA driver, but torch {torch.__version__} sees no GPU, so models run on the CPU. "
                "Check CUDA_VISIBLE_DEVICES, and install a torch built for the CUDA version that nvidia-smi shows."
            )
        else:
            findings.warn("none here, so models run on the CPU. That suits the demo, but not a Qwen model's training.")


def check_kernels(config: Config, models: Models, findings: Findings, on_slurm: bool) -> None:
    for name, experiment in trained(config).items():
        with findings.about(f"experiment {name}"):
            if experiment.strategy != "ddp" and not find_spec("deepspeed"):
                raise UserError(f"`strategy: {experiment.strategy}` needs DeepSpeed: pip install deepspeed ninja")
    with findings.about("kernels"):
        if not (torch.cuda.is_available() or (on_slurm and config.resources.gpu.gpus)):
            return findings.ok("a CPU needs only torch's own")
        configs = [processor.config.get_text_config() for processor in models.processors.values()]
        linear = any("linear_attention" in (getattr(text, "layer_types", None) or ()) for text in configs)
        if linear and trained(config) and find_spec("fla"):
            _require_triton(_capabilities(config, on_slurm), findings)
        if linear and (missing := [remedy for module, remedy in LINEAR_KERNELS.items() if not find_spec(module)]):
            findings.warn(f"linear attention runs faster on a GPU after {', and after '.join(missing)}")
        else:
            findings.ok("all that these models use are installed")


def check_disk(config: Config, models: Models, sources: dict[str, SourceEstimate], findings: Findings) -> None:
    with findings.about("disk"):
        folder = (store if (store := config.root / STORE).exists() else Path()).resolve()
        if not os.access(folder, os.W_OK):
            raise UserError(f"{folder} cannot be written to. Work in another folder, with --directory.")
        free, weights = shutil.disk_usage(folder).free, sum(models.new_bytes.values())
        sets: dict[tuple[object, ...], float] = {}
        for name, experiment in trained(config).items():
            sets |= _prefeature_bytes(config, name, experiment, models, sources)
        features = sum(sets.values())
        needs = f"{free / 1e9:,.1f} GB are free in {folder}, and models take about {weights / 1e9:,.1f} GB"
        if weights > free:
            raise UserError(f"{needs}. Free some space (see `groundflow gc`), or work on another disk.")
        if features:
            needs += f"; prefeatures take about {features / 1e9:,.1f} GB if no two records share a screenshot"
        if weights + features > free:
            findings.warn(f"{needs}. Free some space, lower `max_pixels`, or set `prefeatures: false`.")
        else:
            findings.ok(needs)


def _capabilities(config: Config, on_slurm: bool) -> dict[str, tuple[int, int]]:
    """The compute capability of each local GPU, or on Slurm of each kind of GPU that the config names."""
    if not on_slurm:
        return {
            torch.cuda.get_device_name(n): torch.cuda.get_device_capability(n) for n in range(torch.cuda.device_count())
        }
    sections = [section for section in (config.resources.gpu, config.resources.training) if section.gpus]
    named = " ".join(f"{each.gpu_type} {each.constraint} {each.partition}" for each in sections).upper()
    return {name: capability for name, capability in CAPABILITIES.items() if name in named}


def _require_kernels_for(name: str, capability: tuple[int, int]) -> None:
    # `get_arch_list` is empty on a login node, which has no GPU.
    flags = torch._C._cuda_getArchFlags() if torch.version.cuda else ""
    built = [divmod(int(number), 10) for number in re.findall(r"sm_(\d+)", flags or "")]
    if built and capability < min(built):
        raise UserError(
            f"torch {torch.__version__} has no kernels for a GPU as old as the {name}. "
            "Use a newer GPU, or install a build of torch for CUDA 12.6."
        )


def _require_triton(gpus: dict[str, tuple[int, int]], findings: Findings) -> None:
    """flash-linear-attention refuses to train there, unless tilelang stands in."""
    triton = tuple(map(int, re.findall(r"\d+", version("triton"))[:3])) if find_spec("triton") else ()
    if (3, 4, 0) <= triton < (3, 7, 1) and not find_spec("tilelang"):
        fault = f"flash-linear-attention cannot train on an H100 or H200 with Triton {version('triton')}."
        if any(major == 9 for major, _ in gpus.values()):
            raise UserError(f"{fault} Run: pip install 'triton>=3.7.1'")
        if not gpus:
            findings.warn(f"{fault} If the cluster has those, run: pip install 'triton>=3.7.1'")


def _prefeature_bytes(
    config: Config, name: str, experiment: TrainedExperiment, models: Models, sources: dict[str, SourceEstimate]
) -> dict[tuple[object, ...], float]:
    """By what decides each set of features, so that a set which experiments share counts once."""
    if not (experiment.stores_vision and (processor := models.processors.get(name))):
        return {}
    sizes: dict[tuple[object, ...], float] = {}
    for source in filter(sources.__contains__, config.sources_of(experiment)):
        records = Choice(config.sources[source].sampling_strategy, sources[source].records).count
        tokens = records * mean(processor.grid(*size).tokens for size in sources[source].sizes)
        level = tokens * processor.hidden_size * BF16_BYTES
        vision = source, experiment.backbone, experiment.revision, processor.max_pixels, experiment.precision
        sizes[vision] = level * (1 + processor.deepstack_levels)
        if experiment.stores_language:
            prompts = experiment.independent_queries, experiment.system_prompt, experiment.max_targets
            maps = processor.attention_heads * experiment.read_attention
            targets = mean(min(count, experiment.max_targets or count) for count in sources[source].targets)
            sizes[*vision, experiment.freeze, *prompts, maps] = level + tokens * targets * maps * BF16_BYTES
    return sizes
