"""In Snakemake's main process: says why a job failed, and has it submitted again if only its time ran out."""

import logging
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from groundflow.plan.causes import Causes, Kind
from groundflow.plan.job import Job

# Slurm itself requeues a preempted job, and most that lose a node.
_OUT_OF_TIME = ("TIMEOUT", "NODE_FAIL", "BOOT_FAIL")
_STATES = {
    "TIMEOUT": "It met its time limit. Raise `minutes` under `resources`.",
    "OUT_OF_MEMORY": "It ran out of memory. Raise `mem_mb` under `resources`.",
    "CANCELLED": "It was cancelled. Run the workflow again, and it goes on.",
}
_SILENT = "It ended without a word, as a process does when the system kills it for lack of memory."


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
        cause, executor_said = Causes(job.log).first(), vars(record)["rule_msg"] or ""
        state = "".join(re.findall(r"SLURM status is: '(\w+)'", executor_said))
        warned = state == "FAILED" and cause is not None and cause.kind == Kind.INTERRUPTED
        if job.resumes and (state in _OUT_OF_TIME or warned) and self.resubmitted[job.name] < self.resubmissions:
            self.resubmitted[job.name] += 1
            scheduled.attempt -= 1  # This attempt does not count, so Snakemake makes another.
            message = f"{job.name} met its time limit or lost a node. It is submitted again, and goes on."
        else:
            slurm_log = [str(log) for log in vars(record)["log"][1:]]
            why = _STATES.get(state) or (
                cause.message if cause else _SILENT if state or not executor_said else executor_said
            )
            message = self.messages[job.name] = (
                f"{job.name} failed. {why}\nLog: {', '.join([str(job.log), *slurm_log])}"
            )
        record.msg, record.args = message, ()
        vars(record)["event"] = None
        return True
