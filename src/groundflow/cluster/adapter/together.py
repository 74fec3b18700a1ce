"""Jobs that share a process start one at a time, and the first does the others' work too.

The others then find their results stored, and only link. Whatever the first leaves undone, the next one does.
"""

from collections.abc import Callable
from typing import Any


def open_jobs(original: Callable[..., Any], scheduler: Any) -> list[Any]:
    if scheduler.dryrun or scheduler.touch or not scheduler.workflow.is_main_process:
        return original(scheduler)
    busy, offered = set(map(_group, scheduler.running)), []
    # One that was offered before has its orders already, so it stays the first.
    for job in sorted(original(scheduler), key=lambda job: (not _has_orders(job), _name(job))):
        if (group := _group(job)) is None or group not in busy:
            busy.add(group)
            offered.append(job)
    return offered


def companions(first: Any) -> list[str]:
    """The other jobs of its group that are ready, and then those that wait only for these."""
    dag, group = first.dag, _group(first)
    if group is None:
        return []
    jobs = [first, *sorted((job for job in dag.ready_jobs if job is not first and _group(job) == group), key=_name)]

    def is_next(job: Any) -> bool:
        awaited = [each for each in dag.dependencies[job] if dag.needrun(each) and not dag.finished(each)]
        return dag.needrun(job) and job.rule is first.rule and set(awaited) <= set(jobs) and _group(job) == group

    jobs += sorted(filter(is_next, {later for job in jobs for later in dag.depending[job]}), key=_name)
    return [_name(job) for job in jobs[1:]]


def _group(job: Any) -> tuple[Any, str] | None:
    together = (name := _name(job)) and job.rule.groundflow.plan.together(name)
    return (job.rule, together) if together else None


def _name(job: Any) -> str:
    """Empty for a job of the user's."""
    groundflow = getattr(getattr(job, "rule", None), "groundflow", None)
    return groundflow.job_of(job.rule, job.wildcards).name if groundflow else ""


def _has_orders(job: Any) -> bool:
    return getattr(job, "_params_and_resources_resetted", False)
