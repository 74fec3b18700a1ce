"""What the Slurm executor needs in order to work on more clusters, and what it would send to one."""

import os
import shlex
import subprocess
import time
from collections.abc import AsyncIterator, Callable
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import snakemake_executor_plugin_slurm as plugin
import snakemake_executor_plugin_slurm_jobstep as jobstep
from snakemake.exceptions import WorkflowError
from snakemake.iocontainers import ResourceList
from snakemake.resources import Resources as RuleResources

from groundflow.cluster.adapter.wrapping import wrap
from groundflow.cluster.failures import FORGOTTEN
from groundflow.cluster.order import RUN_FOLDER
from groundflow.cluster.resources import SlurmResources, slurm_resources
from groundflow.config.resources import Resources
from groundflow.errors import UserError

STATES: dict[Any, str] = {}
"""What Slurm last said of each of Snakemake's jobs."""
_FOR_USERS_RULES = ("slurm_account", "slurm_partition", "qos", "constraint", "runtime")
_missing_since: dict[str, float] = {}


@cache
def install() -> None:
    wrap(plugin, set_gres_string)
    wrap(plugin.Executor, check_active_jobs)
    wrap(jobstep.Executor, report_job_success)
    jobstep.subprocess = SimpleNamespace(Popen=_start_with_slurm_conf, PIPE=subprocess.PIPE)


def prepare(workflow: Any, resources: Resources) -> None:
    """Before anything is submitted. A user's rule gets the account and the partition that it does not name."""
    check_sbatch_options(resources)
    for rule in workflow.rules:
        if not hasattr(rule, "groundflow"):
            section = resources.gpu if {"gpu", "gres"} & set(rule.resources) else resources.cpu
            defaults = slurm_resources(section, resources)._asdict()
            for name in _FOR_USERS_RULES:
                if name not in rule.resources and defaults[name] is not None:
                    rule.resources[name] = defaults[name]
            own = rule.ruleinfo.resources[1] if rule.ruleinfo.resources else {}
            if not defaults["mem_mb"] and not any(name.startswith("mem") for name in own):
                # Or Snakemake's default would send the --mem that this cluster refuses.
                rule.resources.update(
                    RuleResources.from_mapping({"mem_mb": 0, "mem_mb_per_cpu": section.mem_mb_per_cpu or 0})
                )


def check_sbatch_options(resources: Resources) -> None:
    try:
        plugin.validate_slurm_extra(SimpleNamespace(resources=SimpleNamespace(slurm_extra=f"{resources.sbatch} ")))
    except WorkflowError:
        raise UserError(
            f"`resources.sbatch: {resources.sbatch}` holds an option that the Slurm executor refuses there. Under "
            "`resources`, use `account` and `gpu_option`; under its `cpu`, `gpu` and `train`, use `partition`, `qos`, "
            "`constraint`, `cores`, `mem_mb`, `mem_mb_per_cpu`, `minutes`, `gpus`, `gpu_type` and `nodes`."
        ) from None


def sbatch_command(asked: SlurmResources, threads: int) -> list[str]:
    """As the executor builds it, without the job's own command."""
    install()
    job = SimpleNamespace(resources=ResourceList(fromdict={k: v for k, v in asked._asdict().items() if v is not None}))
    job.threads = threads
    account, partition = (
        f"{option} {shlex.quote(value)}" if value else ""
        for option, value in (("-A", asked.slurm_account), ("-p", asked.slurm_partition))
    )
    names = {"run_uuid": "doctor", "slurm_logfile": os.devnull, "comment_str": "doctor", "workdir": None}
    command = plugin.get_submit_command(job, names | {"account": account, "partition": partition})
    return shlex.split(command + plugin.set_gres_string(job))


def set_gres_string(original: Callable[..., str], job: Any) -> str:
    """Unless `--set-resources` has given the job other GPUs."""
    options, gres = job.resources.get("gpu_options"), job.resources.get("gres", "")
    return f" {options}" if options and options.endswith(gres.removeprefix("gpu:")) else original(job)


async def check_active_jobs(original: Callable[..., Any], executor: Any, active: list[Any]) -> AsyncIterator[Any]:
    """Slurm forgets a job `MinJobAge` after its end, and the executor takes an unlisted job for a running one."""
    query = plugin.query_job_status
    plugin.query_job_status = partial(_states, query, executor, active)
    try:
        async for job in original(executor, active):
            yield job
    finally:
        plugin.query_job_status = query
    if age := _min_job_age():
        executor.next_seconds_between_status_checks = min(executor.next_seconds_between_status_checks, max(1, age // 3))


def report_job_success(original: Callable[..., None], executor: Any, job: Any) -> None:
    """On the compute node."""
    if RUN_FOLDER in os.environ and Path(os.environ[RUN_FOLDER]).exists():
        _success_marker(os.environ["SLURM_JOB_ID"]).touch()
    original(executor, job)


async def _states(query: Callable[..., Any], executor: Any, active: list[Any], _: str, logger: Any) -> tuple[Any, Any]:
    # Never sacct, which a cluster may lack, and with which the executor waits for ever for a cancelled job.
    states, seconds = await query(plugin.query_job_status_squeue(executor.run_uuid), logger)
    latency = executor.workflow.execution_settings.latency_wait  # The marker may take that long to show.
    for each in active if states is not None else ():
        number = each.external_jobid
        if number in states or "_" in number:  # An array's tasks are listed together.
            _missing_since.pop(number, None)
            STATES[each.job] = states.get(number, "")
        elif _success_marker(number).exists():
            states[number] = "COMPLETED"
        elif time.monotonic() - _missing_since.setdefault(number, time.monotonic()) > latency:
            states[number], STATES[each.job] = "FAILED", FORGOTTEN
    return states, seconds


def _success_marker(number: str) -> Path:
    return Path(os.environ[RUN_FOLDER], f"{number}.succeeded")


@cache
def _min_job_age() -> int | None:
    return plugin.get_min_job_age()


def _start_with_slurm_conf(command: str, *, env: dict[str, str], **options: Any) -> subprocess.Popen[str]:
    """The plugin drops nearly all of Slurm's variables before it calls srun, which then cannot find the cluster."""
    kept = {name: value for name, value in os.environ.items() if name.startswith("SLURM_CONF")}
    return subprocess.Popen(command, env=env | kept, **options)
