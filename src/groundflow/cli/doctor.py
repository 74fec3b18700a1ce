"""Check a config, its data and models, the GPUs and kernels, Slurm and the disk before a run.
It submits no job, and downloads no weights."""

import argparse
import os
import shutil

from groundflow.cli.checks.findings import Findings
from groundflow.cli.options import add_project_options, projects
from groundflow.plan.staleness import Staleness


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_project_options(parser)
    parser.add_argument("--slurm", action="store_true", help="check the cluster instead of this machine's GPUs")


def run(args: argparse.Namespace) -> int:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    findings = Findings()
    with projects(args) as found:
        for project in found:
            _check(project.submission.staleness, findings, on_slurm=args.slurm)
    if shutil.which("sbatch") and not args.slurm:
        with findings.about("Slurm"):
            findings.warn("not checked. Before `snakemake --profile slurm`, run `groundflow doctor --slurm`.")
    print(f"\n{findings.faults} to fix." if findings.faults else "\nNo faults.")
    return 1 if findings.faults else 0


def _check(staleness: Staleness, findings: Findings, *, on_slurm: bool) -> None:
    from groundflow.cli.checks.data import check_data
    from groundflow.cli.checks.slurm import check_slurm
    from groundflow.cluster.adapter.slurm import check_sbatch_options

    config, jobs = staleness.plan.config, staleness.plan.jobs
    with findings.about("config"):
        check_sbatch_options(config.resources)
        findings.ok(f"it asks for {len(jobs)} jobs")
    findings.yet_to_be_made = {str(p) for job in jobs.values() for p in staleness.made_by_rules(job) if not p.exists()}
    sources = check_data(config, findings)

    # These import torch, so they come after all that can be said at once.
    from groundflow.cli.checks.machine import check_disk, check_gpus, check_kernels
    from groundflow.cli.checks.models import check_models

    models = check_models(config, findings)
    if on_slurm:
        check_slurm(config, jobs, findings)
    check_gpus(config, findings, on_slurm)
    check_kernels(config, models, findings, on_slurm)
    check_disk(config, models, sources, findings)
