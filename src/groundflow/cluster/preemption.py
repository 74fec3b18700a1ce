"""Some clusters cancel a preempted job where others requeue it. Snakemake would wait for it for ever."""

import os
import subprocess


def requeue_if_preempted() -> None:
    """For a job that has been told to stop, and has saved what it can."""
    if number := os.environ.get("SLURM_JOB_ID"):
        ask = ["squeue", "--noheader", "--states=all", f"--job={number}", "--Format=PreemptTime"]
        if subprocess.run(ask, capture_output=True, text=True).stdout[:1].isdigit():
            # Refused, harmlessly, if Slurm has done so itself.
            subprocess.run(["scontrol", "requeue", number], capture_output=True)
