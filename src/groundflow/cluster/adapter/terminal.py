"""A line for each job that starts or ends. Snakemake's full account stays in its log, and behind its own flags."""

import logging
import time
from datetime import timedelta
from typing import Any

from snakemake.logging import logger

_WORTH_A_LINE = ("Nothing to be done", "Will exit", "Terminating", "Creating conda", "Downloading and installing")
_ROUTINE_WARNINGS = ("No SLURM account given", "No account was given", "No job memory information")


def shorten(workflow: Any) -> None:
    settings = workflow.output_settings
    if not (settings.dryrun or settings.verbose or settings.printshellcmds or settings.debug_dag):
        for handler in logger.handlers:
            if handler.name == "DefaultStreamHandler":
                handler.addFilter(ShortAccount(workflow, handler))


class ShortAccount(logging.Filter):
    def __init__(self, workflow: Any, handler: Any) -> None:
        super().__init__()
        self.workflow, self.handler = workflow, handler
        self.running: dict[int, tuple[str, float]] = {}
        self.jobs: dict[int, Any] = {}
        self.done = 0

    def filter(self, record: logging.LogRecord) -> bool:
        event = getattr(record, "event", None)
        if self.workflow.executor_plugin is None:  # Such as --summary and --unlock, whose answer this is.
            return event != "workflow_started"
        if event == "job_info":
            self._started(vars(record)["jobid"], vars(record)["rule_msg"])
        elif event == "job_finished":
            self._finished(vars(record)["job_id"])
        if record.levelno > logging.INFO:
            return not str(record.msg).startswith(_ROUTINE_WARNINGS)
        return "/snakemake" not in record.pathname or str(record.msg).startswith(_WORTH_A_LINE)

    def _started(self, number: int, message: str | None) -> None:
        dag = self.workflow.dag
        if number not in self.jobs:  # A checkpoint can add jobs.
            self.jobs = {dag.jobid(job): job for job in dag.needrun_jobs(exclude_finished=False) if not job.is_norun}
        if job := self.jobs.get(number):
            if groundflow := getattr(job.rule, "groundflow", None):
                name = groundflow.job_of(job.rule, job.wildcards).name
            else:
                name = "/".join([job.rule.name, *job.wildcards])
            self.running[number] = name, time.monotonic()
            verb = "start " if job.is_local or self.workflow.local_exec else "submit"
            self._say(f"{verb} {name}  ({message or dag.reason(job)})")

    def _finished(self, number: int) -> None:
        if number in self.running:
            name, started = self.running.pop(number)
            self.done += 1
            took = timedelta(seconds=round(time.monotonic() - started))
            self._say(f"done   {name}  ({took}; {self.done} of {len(self.jobs)})")

    def _say(self, line: str) -> None:
        # A progress bar may be standing on the line.
        clear = "\r\033[K" if self.handler.stream.isatty() else ""
        print(f"{clear}{time.strftime('%H:%M:%S')} {line}", file=self.handler.stream, flush=True)
