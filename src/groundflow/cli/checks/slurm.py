"""Asks Slurm whether it would take each kind of job, as the executor would submit it. Nothing is submitted."""

import shlex
import shutil
import subprocess

from groundflow.cli.checks.findings import Findings
from groundflow.cluster.adapter.slurm import sbatch_command
from groundflow.cluster.resources import section_for, slurm_resources, threads_for
from groundflow.config.root import Config
from groundflow.errors import UserError
from groundflow.plan.job import Job

SECTIONS = {"cores": "cpu", "train": "train", "gpu": "gpu"}
PATIENCE_SECONDS = 60


def check_slurm(config: Config, jobs: dict[str, Job], findings: Findings) -> None:
    if not shutil.which("sbatch"):
        with findings.about("Slurm"):
            raise UserError("There is no sbatch here. Run this on a login node of the cluster.")
        return
    by_machine = {job.machine: job for job in jobs.values()}
    for section, job in {SECTIONS[kind]: by_machine[kind] for kind in SECTIONS if kind in by_machine}.items():
        with findings.about(f"Slurm, resources.{section}"):
            asked = slurm_resources(section_for(job, config.resources), config.resources)
            command = sbatch_command(asked, threads_for(job, config.resources, None, relink=False))
            shown = shlex.join(command[command.index("--comment") + 2 :])
            try:
                answer = subprocess.run(
                    [*command, "--test-only", "--wrap=true"], capture_output=True, text=True, timeout=PATIENCE_SECONDS
                )
            except subprocess.TimeoutExpired:
                raise UserError("sbatch does not answer. See whether `sinfo` does.") from None
            if answer.returncode:
                raise UserError(
                    f"Slurm refuses {shown}\n{answer.stderr.strip()}\n"
                    f"Correct `resources.{section}` or `resources.account`. See: sinfo -o '%P %G %c %m %l %f'"
                )
            findings.ok(f"it would take {shown}")
