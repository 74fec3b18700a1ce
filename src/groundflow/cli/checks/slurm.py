"""Asks Slurm whether it would take each kind of job. Nothing is submitted."""

import shlex
import shutil
import subprocess

from groundflow.cli.checks.findings import Findings
from groundflow.config.root import Config
from groundflow.errors import UserError
from groundflow.plan.job import Job
from groundflow.plan.resources import slurm_resources, threads_for

SECTIONS = {"cores": "cpu", "gpu": "gpu", "train": "train"}
PATIENCE_SECONDS = 60


def check_slurm(config: Config, jobs: dict[str, Job], findings: Findings) -> None:
    if not shutil.which("sbatch"):
        with findings.about("Slurm"):
            raise UserError("There is no sbatch here. Run this on a login node of the cluster.")
        return
    for section, job in {SECTIONS[job.machine]: job for job in jobs.values() if job.machine in SECTIONS}.items():
        with findings.about(f"Slurm, resources.{section}"):
            options = _options(job, config)
            try:
                answer = subprocess.run(
                    ["sbatch", "--test-only", *options, "--wrap=true"],
                    capture_output=True,
                    text=True,
                    timeout=PATIENCE_SECONDS,
                )
            except subprocess.TimeoutExpired:
                raise UserError("sbatch does not answer. See whether `sinfo` does.") from None
            if answer.returncode:
                raise UserError(
                    f"Slurm refuses {shlex.join(options)}\n{answer.stderr.strip()}\n"
                    f"Mend `resources.{section}` or `resources.account`. See what there is: sinfo -o '%P %G %c %m %l'"
                )
            findings.ok(f"it would take {shlex.join(options)}")


def _options(job: Job, config: Config) -> list[str]:
    asked = slurm_resources(job, config.resources, relink=False)
    options = {
        "account": asked.slurm_account,
        "partition": asked.slurm_partition,
        "nodes": asked.nodes,
        "gres": asked.gres,
        "cpus-per-task": threads_for(job, config.resources, None, relink=False),
        "mem": asked.mem_mb,
        "time": asked.runtime,
    }
    return [f"--{name}={value}" for name, value in options.items() if value] + shlex.split(config.resources.sbatch)
