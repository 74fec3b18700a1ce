# Joins the rules to groundflow's plan, which knows each job's inputs, key and needs.

import os
import shutil
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from snakemake.utils import available_cpu_count

import groundflow
from groundflow.cache.store import link
from groundflow.config.load import load_config
from groundflow.errors import UserError
from groundflow.plan import snapshot
from groundflow.plan.failures import Failures
from groundflow.plan.job import JOBS
from groundflow.plan.jobs import plan
from groundflow.plan.resources import SlurmResources, slurm_resources, threads_for
from groundflow.plan.stages.data import GATES
from groundflow.plan.staleness import Staleness, is_stored

ROOT = Path(str(workflow.current_basedir)).absolute().parent
# A Slurm job reads these files again, and leaves all decisions to the process that submitted it.
SUBMITTING = workflow.is_main_process

# A plain `snakemake all` takes this machine's cores. A default profile could say so, but would cap Slurm jobs too.
if workflow.resource_settings.cores is None and workflow.resource_settings.nodes is None:
    workflow.global_resources["_cores"] = workflow.resource_settings.cores = available_cpu_count()


@contextmanager
def plain_errors():
    try:
        yield
    except UserError as error:
        sys.exit(f"Error: {error}")


with plain_errors():
    # A user's file replaces the demo's config.
    FILES = workflow.overwrite_configfiles or [ROOT / "config" / "config.yaml"]
    OVERRIDES = workflow.config_settings.config
    CONFIG = load_config(*FILES, overrides=OVERRIDES) if SUBMITTING else snapshot.shared().config
    PLAN = plan(CONFIG)

STALENESS = Staleness(PLAN)


def on_cluster():
    return workflow.non_local_exec or not SUBMITTING


def own(name):
    """A job's own link, which is the first output of its rule."""
    return directory(f"{JOBS}/{name}")


def job_of(stage, wildcards):
    pattern = workflow.get_rule(stage).output[0]
    return job_at(pattern.apply_wildcards(dict(wildcards.items())))


def job_at(own_link):
    name = Path(own_link).relative_to(JOBS).as_posix()
    if name not in PLAN:
        sys.exit(f"Error: the config asks for no job {name}. Check the target's names.")
    return PLAN[name]


def outputs_of(job):
    patterns = workflow.get_rule(job.stage).output
    wildcards = patterns[0].match(str(job.link)).groupdict()
    return [str(pattern.apply_wildcards(wildcards)) for pattern in patterns]


def results_of(*stages):
    """For a named target."""
    jobs = [job for job in PLAN.values() if job.stage in stages]
    return lambda _: [output for job in jobs for output in outputs_of(job)]


def needs(stage):
    """A rule's inputs. It is here that Snakemake is told to run a job whose key has changed."""

    def inputs(wildcards):
        job = job_of(stage, wildcards)
        if not SUBMITTING:
            return []
        # Keys cover what Snakemake's own triggers would, and know what changes no result.
        workflow.dag_settings.rerun_triggers = frozenset()
        refuse_to_delete(outputs_of(job))
        with plain_errors():
            if not STALENESS.why(job.name):
                return [ancient(str(JOBS / name)) for name in job.upstream()]
            names = job.upstream(unkeyed=True)
        if job.runs_a_model:
            names += [name for name, other in PLAN.items() if other.stage in GATES]
        workflow.dag.forcefiles.add(str(job.link))
        return [str(JOBS / name) for name in dict.fromkeys(names)]

    return inputs


def refuse_to_delete(outputs):
    for output in map(Path, outputs):
        if output.exists() and not output.is_symlink():
            sys.exit(
                f"Error: {output} should be a link into store/, and a run would delete it. Move it away. "
                "To copy a project, keep its links, as `cp -a` does."
            )


def only_relinks(job):
    """Asked again when the job is about to start, by when the jobs before it have finished."""
    if not SUBMITTING:
        return snapshot.relinks(job.name)
    waits = workflow.dryrun and any(map(STALENESS.why, job.upstream()))
    stored = job.runs_a_model and not waits and is_stored(job)
    snapshot.set_relinks(job.name, stored)
    return stored


def threads(wildcards, input, rulename):
    job = job_of(rulename, wildcards)
    cores = None if on_cluster() else workflow.resource_settings.cores or 1
    return threads_for(job, CONFIG.resources, cores, relink=only_relinks(job))


def resource(name):
    # Snakemake evaluates a function of `input` again just before the job starts.
    def value(wildcards, input, rulename):
        job = job_of(rulename, wildcards)
        asked = slurm_resources(job, CONFIG.resources, relink=only_relinks(job))
        return getattr(asked, name)

    return value


def environment(section):
    def path(wildcards):
        on_gpu = section.gpus and (on_cluster() or shutil.which("nvidia-smi"))
        return str(ROOT / "envs" / ("cuda.yaml" if on_gpu else "cpu.yaml"))

    return path


def files_named_by(wildcards, output):
    """A linked folder is the job's whole result, and a linked file has its own name in there."""
    patterns = workflow.get_rule(job_at(output[0]).stage).output
    return ["." if each.is_directory else Path(each).name for each in patterns]


@cache
def python():
    """Under conda, a job gets its packages from the environment, but runs the very code that was keyed."""
    if "conda" not in map(str, workflow.deployment_settings.deployment_method):
        return [sys.executable]
    folder = Path(".snakemake", "groundflow", "path").absolute()
    link(folder / "groundflow", Path(groundflow.__file__).parent)
    return ["env", f"PYTHONPATH={folder}", "python"]


def scheduled(number):
    found = next(job for job in workflow.dag.jobs if workflow.dag.jobid(job) == number)
    return job_at(found.output[0]), found


def give_reason(record):
    """In place of Snakemake's "Forced execution", or of a named target's list of every file."""
    if getattr(record, "event", None) != "job_info":
        return True
    if record.output:
        record.reason = STALENESS.why(scheduled(record.jobid)[0].name) or record.reason
    else:
        record.input, record.reason = [], "a named target"
    return True


if SUBMITTING:
    logger.addFilter(give_reason)
FAILURES = Failures(scheduled, CONFIG.resources.resubmissions)


def start_run():
    snapshot.share(snapshot.Snapshot(CONFIG, STALENESS.keys.listings, on_cluster()))
    logger.addFilter(FAILURES)
    # Progress bars go into logs, for days.
    os.environ.setdefault("TQDM_MININTERVAL", "10" if on_cluster() else "1")


def repeat_failures():
    """So that the last lines on the terminal are the ones that matter."""
    for message in FAILURES.messages.values():
        logger.error(message)
