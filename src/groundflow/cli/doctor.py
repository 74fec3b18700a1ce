"""Check a config, its data and models, the GPUs and kernels, Slurm and the disk, before anything is queued."""

import argparse
import os
import shutil
from contextlib import chdir

from groundflow.cli.checks.findings import Findings
from groundflow.cli.options import add_project_options, config_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_project_options(parser)
    parser.add_argument("--slurm", action="store_true", help="check the cluster, in place of this machine's GPUs")


def run(args: argparse.Namespace) -> int:
    from groundflow.cli.checks.data import check_data
    from groundflow.cli.checks.slurm import check_slurm
    from groundflow.config.load import load_config
    from groundflow.plan.jobs import plan

    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    path, findings = config_file(args), Findings()
    with chdir(args.directory):
        config = load_config(path)
        jobs = plan(config)
        with findings.about("config"):
            findings.ok(f"{path} asks for {len(jobs)} jobs")
        sources = check_data(config, findings)

        # These import torch, so they come after all that can be said at once.
        from groundflow.cli.checks.machine import check_disk, check_gpus, check_kernels
        from groundflow.cli.checks.models import check_models

        models = check_models(config, findings)
        if args.slurm:
            check_slurm(config, jobs, findings)
        else:
            check_gpus(config, findings)
        check_kernels(config, models, findings, args.slurm)
        check_disk(config, models, sources, findings)
    if shutil.which("sbatch") and not args.slurm:
        with findings.about("Slurm"):
            findings.warn("not checked. Before `snakemake --profile slurm`, run `groundflow doctor --slurm`.")
    print(f"\n{findings.faults} to mend." if findings.faults else "\nNo faults.")
    return 1 if findings.faults else 0
