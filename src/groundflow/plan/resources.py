"""What a job asks of Slurm, and what it then has to work with."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from groundflow.cache.store import MEMO, locked
from groundflow.config.resources import CpuResources, GpuResources, Resources, TrainResources
from groundflow.plan.job import Job

RELINK = {"cores": 1, "mem_mb": 1000, "minutes": 10}
# Slurm kills a job soon after the SIGTERM at its time limit, so a long training job gets one earlier, to save in peace.
EARLY_SIGNAL = "--signal=TERM@180"
LONG_MINUTES = 30


def section_for(job: Job, resources: Resources, *, relink: bool = False) -> CpuResources:
    if relink:
        return resources.cpu.model_copy(update=RELINK)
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
    slurm_extra: str | None
    mem_mb: int
    runtime: int
    gres: str | None = None
    nodes: int | None = None
    tasks: int | None = None
    tasks_per_gpu: int | None = None
    mpi: str | None = None


def slurm_resources(job: Job, resources: Resources, *, relink: bool) -> SlurmResources:
    section = section_for(job, resources, relink=relink)
    is_long_training = isinstance(section, TrainResources) and section.minutes >= LONG_MINUTES
    extra = f"{EARLY_SIGNAL if is_long_training else ''} {resources.sbatch}".strip() or None
    asked = SlurmResources(resources.account, section.partition, extra, section.mem_mb, section.minutes)
    if isinstance(section, GpuResources) and section.gpus:
        asked = asked._replace(gres=":".join(filter(None, ["gpu", section.gpu_type, str(section.gpus)])))
    if isinstance(section, TrainResources) and section.nodes > 1:
        # With anything less than these four, the executor runs the job on the first node alone.
        asked = asked._replace(nodes=section.nodes, tasks=section.nodes, tasks_per_gpu=0, mpi="srun")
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
    # One process needs no launcher, and starts seconds sooner without, unless DeepSpeed is to join a group.
    torchrun = nodes * gpus > 1 or job.call.arguments["experiment"].strategy != "ddp"
    return Allotment(threads, relink, nodes, gpus, torchrun)


@contextmanager
def local_gpu(job: Job, allotment: Allotment) -> Iterator[None]:
    """Show a one-GPU job a GPU that no other job of this project has."""
    with ExitStack() as held:
        if job.machine == "gpu" and allotment.shared_gpus > 1:
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            gpus = visible.split(",") if visible is not None else [str(n) for n in range(allotment.shared_gpus)]
            for slot, gpu in enumerate(gpus[: allotment.shared_gpus], start=1):
                with suppress(BlockingIOError):
                    held.enter_context(locked(MEMO / f"gpu-{slot}", wait=slot == min(len(gpus), allotment.shared_gpus)))
                    os.environ["CUDA_VISIBLE_DEVICES"] = gpu
                    break
        yield
