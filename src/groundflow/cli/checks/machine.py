"""GPUs, kernels and disk space."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path
from statistics import mean

import torch

from groundflow.cache.store import STORE
from groundflow.cli.checks.data import Glimpse
from groundflow.cli.checks.findings import Findings
from groundflow.cli.checks.models import Models
from groundflow.config.root import Config
from groundflow.config.training import TrainedExperiment
from groundflow.data.finish import sampled_numbers
from groundflow.errors import UserError
from groundflow.plan.stages.training import trained

BF16_BYTES = 2
LINEAR_KERNELS = {
    "fla": "`pip install flash-linear-attention`",
    "causal_conv1d": "`pip install --no-build-isolation causal-conv1d`, which needs a CUDA compiler",
}


def check_gpus(config: Config, findings: Findings) -> None:
    with findings.about("GPUs"):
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
        if linear and (missing := [remedy for module, remedy in LINEAR_KERNELS.items() if not find_spec(module)]):
            findings.warn(f"linear attention runs faster on a GPU after {', and after '.join(missing)}")
        else:
            findings.ok("all that these models use are installed")


def check_disk(config: Config, models: Models, sources: dict[str, Glimpse], findings: Findings) -> None:
    with findings.about("disk"):
        folder = (STORE if STORE.exists() else Path()).resolve()
        if not os.access(folder, os.W_OK):
            raise UserError(f"{folder} cannot be written to. Work in another folder, with --directory.")
        free, weights = shutil.disk_usage(folder).free, sum(models.new_bytes.values())
        features = sum(_prefeature_bytes(config, name, each, models, sources) for name, each in trained(config).items())
        needs = f"{free / 1e9:,.1f} GB are free in {folder}, and models take about {weights / 1e9:,.1f} GB"
        if weights > free:
            raise UserError(f"{needs}. Free some space (see `groundflow gc`), or work on another disk.")
        if features:
            needs += f"; prefeatures take about {features / 1e9:,.1f} GB if no two records share a screenshot"
        if weights + features > free:
            findings.warn(f"{needs}. Free some space, lower `max_pixels`, or set `prefeatures: false`.")
        else:
            findings.ok(needs)


def _prefeature_bytes(
    config: Config, name: str, experiment: TrainedExperiment, models: Models, sources: dict[str, Glimpse]
) -> float:
    if not (experiment.stores_vision and (processor := models.processors.get(name))):
        return 0
    tokens = sum(
        len(sampled_numbers(config.sources[source].sampling_strategy, sources[source].records))
        * mean(processor.grid(*size).tokens for size in sources[source].sizes)
        for source in config.sources_of(experiment)
        if source in sources
    )
    levels = 1 + processor.deepstack_levels + experiment.stores_language
    return tokens * levels * processor.hidden_size * BF16_BYTES
