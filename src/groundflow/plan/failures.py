"""In Snakemake's main process: says why a job failed, and has it submitted again if only its time ran out."""

import logging
import re
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from groundflow.plan.causes import DISK_FULL, Cause, Causes, Kind
from groundflow.plan.job import Job

# Slurm itself requeues a preempted job, and most that lose a node.
_OUT_OF_TIME = ("TIMEOUT", "NODE_FAIL", "BOOT_FAIL")
_STATES = {
    "TIMEOUT": "It met its time limit. Raise `minutes` under `resources`.",
    "OUT_OF_MEMORY": "It ran out of memory. Raise `mem_mb` under `resources`.",
    "CANCELLED": "It was cancelled. Run the workflow again, and it goes on.",
}


class Failures(logging.Filter):
    """A filter on Snakemake's log, which is the one place where a failure shows before a retry is decided."""

    def __init__(self, find: Callable[[int], tuple[Job, Any]], resubmissions: int) -> None:
        """`find` gives our job and Snakemake's, from Snakemake's number for it."""
        super().__init__()
        self.find, self.resubmissions = find, resubmissions
        self.resubmitted: Counter[str] = Counter()
        self.messages: dict[str, str] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if "CalledProcessError" in str(record.msg) and "run_job.py" in str(record.msg):
            return False
        if getattr(record, "event", None) != "job_error":
            return True
        job, scheduled = self.find(vars(record)["jobid"])
        if job.name in self.messages:  # Snakemake says it again at the end, and so does `onerror`.
            return False
        causes = Causes(job.log)
        cause, executor_said = causes.first(), vars(record)["rule_msg"] or ""
        causes.clear()
        state = "".join(re.findall(r"SLURM status is: '(\w+)'", executor_said))
        warned = state == "FAILED" and cause is not None and cause.kind == Kind.INTERRUPTED
        if job.resumes and (state in _OUT_OF_TIME or warned) and self.resubmitted[job.name] < self.resubmissions:
            self.resubmitted[job.name] += 1
            scheduled.attempt -= 1  # This attempt does not count, so Snakemake makes another.
            message = f"{job.name} met its time limit or lost a node. It is submitted again, and goes on."
        elif executor_said and not state:
            refusal = executor_said.partition("sbatch call:")[0].partition("For further error details")[0].strip()
            message = self.messages[job.name] = f"{job.name} was not submitted. {refusal}\nCheck `resources`."
        else:
            logs = ", ".join(map(str, [job.log, *vars(record)["log"][1:]]))
            message = self.messages[job.name] = f"{job.name} failed. {_STATES.get(state) or _why(cause)}\nLog: {logs}"
        record.msg, record.args = message, ()
        vars(record)["event"] = None
        return True


def _why(cause: Cause | None) -> str:
    if cause:
        return cause.message
    if shutil.disk_usage(Path()).free < 2**20:  # Then it could not even write down its cause.
        return DISK_FULL.message
    return "It ended without a word, as a process does when the system kills it for lack of memory."
