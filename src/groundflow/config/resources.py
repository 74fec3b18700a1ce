"""What jobs ask of a machine or a Slurm cluster. None of it is in any job's key."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from groundflow.config.base import Section

# YAML reads a numbered account or partition as a number.
SlurmName = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int) else value)]


class CpuResources(Section):
    """For jobs that need no GPU: conversion, verification, validation and the report."""

    partition: SlurmName | None = None
    """By default the cluster's default partition."""
    qos: SlurmName | None = None
    """As in `--qos`."""
    constraint: SlurmName | None = None
    """The features that a node must have, as in `--constraint`."""
    cores: PositiveInt = 4
    """For a job that can use more than one. Without Slurm, `snakemake -c` decides instead."""
    mem_mb: PositiveInt | None = 4000
    """Memory of one job, in MB. `null` asks for none, for clusters that refuse `--mem`."""
    mem_mb_per_cpu: PositiveInt | None = None
    """Memory for each core, in place of `mem_mb`."""
    minutes: PositiveInt = 240
    """The time limit of one submission."""

    @model_validator(mode="after")
    def _one_kind_of_memory(self) -> Self:
        if self.mem_mb_per_cpu and self.mem_mb and "mem_mb" in self.model_fields_set:
            raise ValueError("Slurm takes `mem_mb` or `mem_mb_per_cpu`, so remove one")
        return self


class GpuResources(CpuResources):
    """For jobs that run a model on one GPU: extraction, prediction and probing."""

    mem_mb: PositiveInt | None = 8000
    """Memory of one job on each of its nodes, in MB. `null` asks for none."""
    gpus: int = Field(default=1, ge=0, le=1)
    """0 runs these jobs on CPUs."""
    gpu_type: Annotated[SlurmName, Field(pattern=r"^\w[\w.+-]*$")] | None = None
    """As in `--gres=gpu:TYPE:1`. By default any."""


class TrainResources(GpuResources):
    """For training. A setting that is left out is taken from `gpu`."""

    gpus: NonNegativeInt = 1
    """GPUs on each node, with one process for each. 0 trains in one process a node, on CPUs."""
    nodes: PositiveInt = 1
    """Nodes of one training job. Without Slurm it is always one."""


class Resources(Section):
    """What jobs ask of Slurm. Changing it reruns nothing."""

    account: SlurmName | None = None
    """The Slurm account to charge. By default your default account."""
    gpu_option: Literal["gres", "gpus", "gpus-per-node"] = "gres"
    """The option of sbatch with which your cluster wants GPUs asked for."""
    sbatch: str = ""
    """Further options for every submission, such as `--mail-type=FAIL`."""
    resubmissions: NonNegativeInt = 50
    """How often a job that can resume is submitted again after a time limit or a lost node."""
    cpu: CpuResources = CpuResources()
    """Jobs that need no GPU."""
    gpu: GpuResources = GpuResources()
    """Jobs on one GPU."""
    train: TrainResources = TrainResources()
    """Training jobs."""

    @property
    def training(self) -> TrainResources:
        own = self.train.model_dump(exclude_unset=True)
        memory = {"mem_mb", "mem_mb_per_cpu"} if own.keys() & {"mem_mb", "mem_mb_per_cpu"} else set()
        return TrainResources(**self.gpu.model_dump(exclude_unset=True, exclude=memory) | own)
