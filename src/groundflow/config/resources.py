"""What jobs ask of a machine or a Slurm cluster. None of it is in any job's key."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from groundflow.config.base import Section

# YAML reads a numbered account or partition as a number.
SlurmName = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int) else value)]


class CpuResources(Section):
    """For jobs that need no GPU, such as converting and verifying data, and writing the report."""

    partition: SlurmName | None = None
    """The Slurm partition. By default the cluster chooses."""
    qos: SlurmName | None = None
    """The quality of service, as in `--qos`."""
    constraint: SlurmName | None = None
    """The features that a node must have, as in `--constraint`."""
    cores: PositiveInt = 4
    """The cores of a job that can use more than one. Without Slurm, `snakemake -c` decides instead."""
    mem_mb: PositiveInt | None = 4000
    """The memory of one job, in MB. Use `null` if your cluster refuses `--mem`."""
    mem_mb_per_cpu: PositiveInt | None = None
    """The memory for each core, in MB. Use it in place of `mem_mb`."""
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
    """The memory of one job on each of its nodes, in MB. Use `null` if your cluster refuses `--mem`."""
    gpus: int = Field(default=1, ge=0, le=1)
    """The GPUs of each job. 0 runs these jobs on CPUs."""
    gpu_type: Annotated[SlurmName, Field(pattern=r"^\w[\w.+-]*$")] | None = None
    """The kind of GPU, as in `--gres=gpu:TYPE:1`. By default any kind will do."""


class TrainResources(GpuResources):
    """For training. A setting that you leave out is taken from `gpu`."""

    gpus: NonNegativeInt = 1
    """The GPUs on each node. Each runs one training process. 0 trains on CPUs, with one process on each node."""
    nodes: PositiveInt = 1
    """The nodes of one training job. Without Slurm, there is always one."""


class Resources(Section):
    """What jobs ask of Slurm. Changing it reruns nothing."""

    account: SlurmName | None = None
    """The Slurm account to charge. Without it, Slurm uses your default account."""
    gpu_option: Literal["gres", "gpus", "gpus-per-node"] = "gres"
    """Which sbatch option asks for GPUs on your cluster."""
    sbatch: str = ""
    """More sbatch options for every job, such as `--mail-type=FAIL`."""
    resubmissions: NonNegativeInt = 50
    """How often a job that can resume is submitted again after a time limit or a lost node."""
    cpu: CpuResources = CpuResources()
    """For jobs that need no GPU."""
    gpu: GpuResources = GpuResources()
    """For jobs on one GPU."""
    train: TrainResources = TrainResources()
    """For training."""

    @property
    def training(self) -> TrainResources:
        own = self.train.model_dump(exclude_unset=True)
        memory = {"mem_mb", "mem_mb_per_cpu"} if own.keys() & {"mem_mb", "mem_mb_per_cpu"} else set()
        return TrainResources(**self.gpu.model_dump(exclude_unset=True, exclude=memory) | own)
