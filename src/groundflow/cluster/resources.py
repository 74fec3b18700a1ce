"""What a job asks of Slurm, and what it then has to work with."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

from filelock import Timeout

from groundflow.cache.locks import locked
from groundflow.cache.store import MEMO
from groundflow.config.resources import CpuResources, GpuResources, Resources, TrainResources
from groundflow.plan.arguments import Settings
from groundflow.plan.job import Job

# Slurm kills a job soon after the SIGTERM at its time limit, so a long training job gets one earlier, to save in peace.
EARLY_SIGNAL = "--signal=TERM@180"
LONG_MINUTES = 30


def section_for(job: Job, resources: Resources, *, relink: bool = False) -> CpuResources:
    if relink:
        return resources.cpu
    return {"train": resources.training, "gpu": resources.gpu}.get(job.machine, resources.cpu)


def threads_for(job: Job, resources: Resources, local_cores: int | None, *, relink: bool) -> int:
    """Without Slurm, a job takes as many of the cores as keeps others off its GPUs."""
    if relink or job.machine == "one core":
        return 1
    if local_cores is None:
        return section_for(job, resources).cores
    return max(1, local_cores // max(1, resources.training.gpus)) if job.machine == "gpu" else local_cores


class SlurmResources(NamedTuple):
    """In the Slurm executor's words. None leaves a resource out."""

    slurm_account: str | None
    slurm_partition: str | None
    qos: str | None
    constraint: str | None
    slurm_extra: str | None
    mem_mb: int
    """Snakemake takes no None here, and the executor leaves 0 out."""
    mem_mb_per_cpu: int | None
    runtime: int
    gres: str | None = None
    gpu_options: str | None = None
    """How sbatch is asked for `gres`. The executor's own spelling refuses a type such as a100-80gb."""
    nodes: int | None = None
    tasks: int | None = None
    tasks_per_gpu: int | None = None
    mpi: str | None = None


def slurm_resources(section: CpuResources, resources: Resources) -> SlurmResources:
    is_long_training = isinstance(section, TrainResources) and section.minutes >= LONG_MINUTES
    asked = SlurmResources(
        slurm_account=resources.account,
        slurm_partition=section.partition,
        qos=section.qos,
        constraint=section.constraint,
        slurm_extra=f"{EARLY_SIGNAL if is_long_training else ''} {resources.sbatch}".strip() or None,
        mem_mb=0 if section.mem_mb_per_cpu else section.mem_mb or 0,
        mem_mb_per_cpu=section.mem_mb_per_cpu,
        runtime=section.minutes,
    )
    nodes = section.nodes if isinstance(section, TrainResources) else 1
    if isinstance(section, GpuResources) and section.gpus:
        kind = f"{section.gpu_type}:" if section.gpu_type else ""
        per_node = f"--gpus-per-node={kind}{section.gpus}"
        options = {
            "gres": f"--gres=gpu:{kind}{section.gpus}",
            "gpus-per-node": per_node,
            "gpus": f"--gpus={kind}{section.gpus * nodes}" + (f" {per_node}" if nodes > 1 else ""),
        }
        asked = asked._replace(gres=f"gpu:{kind}{section.gpus}", gpu_options=options[resources.gpu_option])
    if nodes > 1:
        # With anything less than these four, the executor runs the job on the first node alone.
        asked = asked._replace(nodes=nodes, tasks=nodes, tasks_per_gpu=0, mpi="srun")
    return asked


@dataclass(frozen=True)
class Allotment:
    threads: int
    relink: bool
    """It was given only enough to link to a stored result."""
    nodes: int = 1
    processes: int = 1
    """On each node."""
    torchrun: bool = False
    shared_gpus: int = 1
    """How many GPUs of this machine it has to choose one from. Slurm does that itself."""


def allot(job: Job, resources: Resources, threads: int, *, relink: bool, on_cluster: bool) -> Allotment:
    gpus = max(1, resources.training.gpus)
    if job.machine != "train":
        return Allotment(threads, relink, shared_gpus=1 if on_cluster else gpus)
    nodes = resources.training.nodes if on_cluster else 1
    sections = [part.section for _, part in job.parts() if isinstance(part, Settings)]
    # One process needs no launcher, and starts seconds sooner without, unless DeepSpeed is to join a group.
    torchrun = nodes * gpus > 1 or any(getattr(section, "strategy", "ddp") != "ddp" for section in sections)
    return Allotment(threads, relink, nodes, gpus, torchrun)


@contextmanager
def local_gpu(job: Job, allotment: Allotment) -> Iterator[None]:
    """Show a one-GPU job the first GPU that no other job of this project has."""
    with ExitStack() as held:
        if job.machine == "gpu" and not allotment.relink and allotment.shared_gpus > 1:
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            gpus = visible.split(",") if visible is not None else [str(n) for n in range(allotment.shared_gpus)]
            for slot, gpu in cycle(enumerate(gpus[: allotment.shared_gpus], start=1)):
                with suppress(Timeout):
                    held.enter_context(locked(job.root / MEMO / f"gpu-{slot}", wait=False))
                    os.environ["CUDA_VISIBLE_DEVICES"] = gpu
                    break
                time.sleep(0.1)
        yield
