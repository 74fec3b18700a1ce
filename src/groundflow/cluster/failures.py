"""Why a job failed, and whether it is submitted again because only its time ran out."""

import shutil
from collections import Counter
from pathlib import Path

from groundflow.cluster.causes import DISK_FULL, Cause, Causes, Kind
from groundflow.plan.job import Job

FORGOTTEN = "FORGOTTEN"
"""The state of a job that Slurm dropped from its queue before it was seen to end."""
# Slurm itself requeues a preempted job, and most that lose a node.
_OUT_OF_TIME = ("TIMEOUT", "NODE_FAIL", "BOOT_FAIL")
_STATES = {
    "TIMEOUT": "It reached its time limit. Raise `minutes` under `resources`.",
    "OUT_OF_MEMORY": "It ran out of memory. Raise `mem_mb` under `resources`.",
    "CANCELLED": "It was cancelled. Run the workflow again to resume it.",
}


class Failures:
    def __init__(self, resubmissions: int) -> None:
        self.resubmissions = resubmissions
        self.resubmitted: Counter[str] = Counter()
        self.messages: dict[str, str] = {}
        """By job, for those that are not tried again."""

    def ended(self, job: Job, state: str | None, slurm_logs: list[str]) -> str:
        """`state` is Slurm's. The job is to be submitted again unless it is in `messages` afterwards."""
        causes = Causes(job.log)
        cause = causes.first()
        causes.clear()
        warned = state == "FAILED" and cause is not None and cause.kind == Kind.INTERRUPTED
        if job.resumes and (state in _OUT_OF_TIME or warned) and self.resubmitted[job.name] < self.resubmissions:
            self.resubmitted[job.name] += 1
            return f"{job.name} reached its time limit or lost a node. It is submitted again, and resumes."
        why, logs = _STATES.get(state or "") or _why(cause, state), ", ".join([str(job.log), *slurm_logs])
        return self.messages.setdefault(job.name, f"{job.name} failed. {why}\nLog: {logs}")

    def not_submitted(self, job: Job, answer: str) -> str:
        return self.messages.setdefault(job.name, f"{job.name} was not submitted. {answer}\nCheck `resources`.")


def _why(cause: Cause | None, state: str | None) -> str:
    if cause:
        return cause.message
    if shutil.disk_usage(Path()).free < 2**20:  # Then it could not even write down its cause.
        return DISK_FULL.message
    if state == FORGOTTEN:
        return "It ended unfinished, and Slurm no longer knows why. Run the workflow again to resume it."
    return "It ended without a message, so the system may have killed it for lack of memory. Give it more memory."
