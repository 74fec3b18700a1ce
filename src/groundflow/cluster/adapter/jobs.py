"""Where Snakemake treats groundflow's jobs differently. Users' rules keep all of its ordinary behaviour."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any

import snakemake.api  # noqa: F401 (its other modules cannot be imported before it)
from snakemake.dag import DAG
from snakemake.jobs import Job, Reason
from snakemake.logging import logger
from snakemake.scheduling.job_scheduler import JobScheduler

from groundflow.cache.store import JOBS
from groundflow.cluster.adapter import slurm, together
from groundflow.cluster.adapter.wrapping import wrap
from groundflow.errors import UserError


class KeyedReason(Reason):
    """Keys cover what Snakemake's own triggers would, and know what changes no result."""

    __slots__ = ["why"]

    def __init__(self, why: str | None) -> None:
        super().__init__()
        self.why = why

    def __bool__(self) -> bool:
        return bool(self.why or self.forced or self.missing_output or self.updated_input_run) and not self.finished

    def __str__(self) -> str:
        return self.why or ("forced, and only links again" if self.forced else "follows a rule that runs")

    def is_provenance_triggered(self) -> bool:
        return False

    def get_names(self) -> Iterator[str]:
        yield "out of date, or after a job that is"

    # Snakemake would tell the user that its own records of such a job are missing, though nothing reads them.
    no_metadata = outdated_metadata = property(lambda self: False, lambda self, value: None)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        sys.exit(f"Error: {error}")


@cache
def install() -> None:
    wrap(Job, _for_our_jobs(remove_existing_output))
    wrap(Job, _for_our_jobs(cleanup))
    wrap(Job, _for_our_jobs(reset_params_and_resources))
    wrap(Job, _for_our_jobs(log_error))
    wrap(Job, _for_our_jobs(is_local))
    wrap(DAG, reason)
    wrap(DAG, file2jobs)
    wrap(DAG, incomplete_files)
    wrap(JobScheduler, exit_gracefully)
    wrap(JobScheduler, schedule)
    wrap(JobScheduler, together.open_jobs)
    logger.addFilter(_is_no_repetition)
    logger.addFilter(_is_no_false_alarm)


async def remove_existing_output(original: Callable[..., Any], job: Any) -> None:
    """A result stays linked until its successor is complete."""
    for log in job.log:
        Path(log).unlink(missing_ok=True)


async def cleanup(original: Callable[..., Any], job: Any, *args: Any, **kwargs: Any) -> None:
    """A result stays linked after its job has failed, too."""


def reset_params_and_resources(original: Callable[..., Any], job: Any) -> None:
    """Is called when the job is ready to start."""
    groundflow = job.rule.groundflow
    if groundflow.workflow.is_main_process and not job._params_and_resources_resetted:
        groundflow.submission.make_ready(groundflow.job_of(job.rule, job.wildcards), together.companions(job))
    original(job)


def is_local(original: Callable[..., Any], job: Any) -> bool:
    """A link is not worth a wait in the queue."""
    groundflow = job.rule.groundflow
    local = original(job)
    if local or not groundflow.workflow.is_main_process:
        return local
    return groundflow.job_of(job.rule, job.wildcards).name in groundflow.submission.only_linking


def log_error(original: Callable[..., Any], job: Any, msg: str | None = None, **details: Any) -> None:
    """Is called before the scheduler decides on a retry."""
    groundflow = job.rule.groundflow
    if not groundflow.workflow.is_main_process:
        return
    ours, failures = groundflow.job_of(job.rule, job.wildcards), groundflow.submission.failures
    state = slurm.STATES.pop(job, None)
    if msg and not state:
        logger.error(failures.not_submitted(ours, msg.partition("sbatch call:")[0].partition("For further")[0].strip()))
        return
    logger.error(failures.ended(ours, state, list(filter(None, details.get("aux_logs") or []))))
    if ours.name not in failures.messages:
        job.attempt -= 1  # This attempt does not count, so Snakemake makes another.


def reason(original: Callable[..., Any], dag: Any, job: Any) -> Any:
    groundflow = getattr(getattr(job, "rule", None), "groundflow", None)
    if groundflow and dag.workflow.is_main_process and not isinstance(dag._reason[job], KeyedReason):
        name = groundflow.job_of(job.rule, job.wildcards).name
        dag._reason[job] = KeyedReason(groundflow.submission.staleness.state(name).why)
    return original(dag, job)


async def file2jobs(original: Callable[..., Any], dag: Any, path: str, wildcards_dict: Any = None) -> list[Any]:
    """A file inside a result, such as a model's training.json, is made by that result's job too."""
    for groundflow in getattr(dag.workflow, "groundflows", []) if dag.workflow.is_main_process else ():
        if job := groundflow.plan.holder_of(Path(path)):
            return [
                await dag.new_job(groundflow.rules[job.stage][1], wildcards_dict=groundflow.plan.wildcards(job.name))
            ]
    return await original(dag, path, wildcards_dict)


async def incomplete_files(original: Callable[..., Any], dag: Any) -> list[Any]:
    """A link only ever leads to a finished result, also while its job runs again or after that was killed."""
    return [file for file in await original(dag) if not hasattr(file.rule, "groundflow")]


def exit_gracefully(original: Callable[..., Any], scheduler: Any, *args: Any) -> None:
    """This is the SIGTERM handler. It takes a lock, and would wait for ever if the code that it interrupts held it."""
    threading.Thread(target=original, args=(scheduler, *args)).start()


def schedule(original: Callable[..., Any], scheduler: Any) -> bool:
    """Repeats the failures, so that the last lines on the terminal are the ones that matter."""
    succeeded = original(scheduler)
    for groundflow in getattr(scheduler.workflow, "groundflows", []) if scheduler.workflow.is_main_process else ():
        for message in groundflow.submission.failures.messages.values():
            logger.error(message)
    return succeeded


def _for_our_jobs(wrapper: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(wrapper)
    def either(original: Callable[..., Any], job: Any, *args: Any, **kwargs: Any) -> Any:
        return (partial(wrapper, original) if hasattr(job.rule, "groundflow") else original)(job, *args, **kwargs)

    return either


def _is_no_repetition(record: logging.LogRecord) -> bool:
    """Snakemake's account of a failed command would only bury its cause."""
    return not ("CalledProcessError" in str(record.msg) and "groundflow.cluster.run" in str(record.msg))


def _is_no_false_alarm(record: logging.LogRecord) -> bool:
    """A job's link is there before it starts, where another job has done its work."""
    return not ("were not present when the DAG was created" in str(record.msg) and f"{JOBS}/" in str(record.msg))
