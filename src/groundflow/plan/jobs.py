"""Every job that a config asks for."""

from graphlib import CycleError, TopologicalSorter

from groundflow.config.root import Config
from groundflow.errors import UserError
from groundflow.plan import paths
from groundflow.plan.job import Job
from groundflow.plan.stages import data, evaluation, probing, report, training

_STAGES = (data.jobs, paths.fetch_jobs, training.jobs, evaluation.jobs, probing.jobs)


def plan(config: Config) -> dict[str, Job]:
    """By name. Reads no file and uses no network."""
    jobs = {job.name: job for stage in _STAGES for job in stage(config)}
    last = report.job(config, jobs)
    _refuse_loops({name: job.upstream() for name, job in jobs.items() if job.machine == "train"})
    return jobs | {last.name: last}


def _refuse_loops(upstream: dict[str, list[str]]) -> None:
    try:
        TopologicalSorter(upstream).prepare()
    except CycleError as error:
        raise UserError(f"A model cannot be its own backbone: {' > '.join(error.args[1])}.") from None
