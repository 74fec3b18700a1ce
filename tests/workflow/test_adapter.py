"""What cluster/adapter/ assumes of Snakemake and of its Slurm plugin. Each test names what would break without it."""

import asyncio
import inspect
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from groundflow.cache.locks import locked
from groundflow.cache.store import MEMO
from groundflow.cluster.adapter import jobs, slurm
from groundflow.cluster.adapter.load import loaded
from groundflow.cluster.causes import STOPPED, Causes
from groundflow.cluster.failures import FORGOTTEN, Failures
from groundflow.cluster.order import RUN_FOLDER
from groundflow.cluster.resources import slurm_resources
from groundflow.config.resources import Resources
from groundflow.errors import UserError
from groundflow.plan.arguments import Call
from groundflow.plan.job import Job
from tests.project import REPOSITORY, Project, wait_for

Workflow = jobs.snakemake.api.Workflow
EXECUTOR = slurm.plugin.Executor


@pytest.mark.parametrize(
    ("function", "steps"),
    [
        # Links are healed, and edits found, before anything is locked or run.
        (Workflow.execute, ["self._executor_plugin =", "self._build_dag()", "persistence.lock()", ".schedule()"]),
        # A job's order is written once it is ready, and before its resources are read.
        (jobs.JobScheduler.schedule, ["job.reset_params_and_resources()", "self.job_selector("]),
        # Only open jobs start, and where one runs is asked once it is ready.
        (jobs.JobScheduler.schedule, ["set(self.open_jobs)", "job.reset_params_and_resources()", "if job.is_local"]),
        # Links outlast a rerun.
        (jobs.Job.prepare, ["self.remove_existing_output()"]),
        (jobs.Job.postprocess, ["if error", "self.cleanup("]),
        # A failure is seen before the retry is decided, and an attempt less means another one.
        (EXECUTOR.report_job_error, ["self.print_job_error(", "error_callback("]),
        (EXECUTOR.print_job_error, ["super().print_job_error("]),
        (jobs.JobScheduler._handle_error, ["job.restart_times > job.attempt - 1"]),
        # Whether a job runs is its reason's truth, and every input is looked up in one place.
        (jobs.DAG.update_needrun, ["reason = self.reason(job)", "if await update_needrun(job)"]),
        (jobs.DAG.collect_potential_dependencies, ["self.file2jobs"]),
        # The plugin finds these by their names in its own module, when it calls them.
        (EXECUTOR.run_job, ["validate_slurm_extra(job)", "get_submit_command(", "call += set_gres_string(job)"]),
        (EXECUTOR.check_active_jobs, ["self.next_seconds_between_status_checks =", "await query_job_status("]),
        (slurm.jobstep.Executor.run_job, ["subprocess.Popen(", "env=popen_env", "self.report_job_success("]),
    ],
    ids=lambda value: getattr(value, "__qualname__", ""),
)
def test_snakemake_takes_these_steps_in_this_order(function, steps):
    source = inspect.getsource(function)
    places = [source.index(step) for step in steps]
    assert places == sorted(places)


def test_a_keyed_job_runs_for_its_key_alone():
    reason = jobs.KeyedReason(None)
    reason.code_changed = reason.params_changed = reason.input_changed = reason.software_stack_changed = True
    reason.updated_input.add("touched")
    assert not reason
    assert str(jobs.KeyedReason("has not run")) == "has not run"
    reason.updated_input_run.add("made by a rule that runs")
    assert reason


def test_the_rules_are_read_as_written(tmp_path):
    with loaded([REPOSITORY / "config/config.yaml"], directory=tmp_path, snakefile=REPOSITORY / "Snakefile") as found:
        rule, snakemakes = found[0].rules["find_leaks"]
        assert rule.job_pattern == "find_leaks/{benchmark}/{source}"
        assert not rule.inputs["benchmark"].keyed and not rule.inputs["source_images"].keyed
        assert all(each.keyed for each in rule.unnamed_inputs)
        assert list(snakemakes.log) == ["logs/find_leaks/{benchmark}/{source}.log"]
        assert list(found[0].rules["train_model"][0].outputs.values()) == ["", ""]
    assert not list(tmp_path.iterdir())


def test_set_resources_still_overrides_the_config(tmp_path):
    project = Project(tmp_path)
    project.configure(sources={"mine": project.add_data("mine", 1)})
    options = ["--set-resources", "convert:runtime=7", "--set-threads", "convert=2"]
    output = project.run("--dry-run", "results/data/mine/records.jsonl", *options).output
    assert "runtime=7" in output and "threads: 2" in output


@pytest.mark.parametrize(
    ("settings", "present", "absent"),
    [
        ({"gpu": {"gpu_type": "a100-80gb"}}, ["--gres=gpu:a100-80gb:1", "--mem 8000"], ["--gpus"]),
        ({"gpu": {"qos": "long", "constraint": "a|b"}}, ["--qos=long", "-C a|b"], []),
        ({"gpu": {"mem_mb_per_cpu": 900}}, ["--mem-per-cpu 900"], ["--mem "]),
        ({"gpu": {"mem_mb_per_cpu": 900}, "train": {"mem_mb": 5}}, ["--mem 5"], ["--mem-per-cpu"]),
        ({"gpu": {"mem_mb": None}}, [], ["--mem"]),
        ({"gpu_option": "gpus", "train": {"gpus": 2}}, ["--gpus=2"], ["--gres"]),
        ({"gpu_option": "gpus", "train": {"gpus": 2, "nodes": 3}}, ["--gpus=6 --gpus-per-node=2"], ["--gres"]),
    ],
)
def test_what_the_executor_sends(settings, present, absent):
    resources = Resources.model_validate(settings)
    command = " ".join(slurm.sbatch_command(slurm_resources(resources.training, resources), 4))
    assert all(option in command for option in present) and not any(option in command for option in absent), command


@pytest.mark.parametrize("options", ["--qos=long", "--mail-type=FAIL -C a100", "--gpus 1", "--mem-per-cpu=1G"])
def test_an_option_that_the_executor_would_refuse_is_refused_at_once(options):
    with pytest.raises(UserError, match="use `partition`, `qos`"):
        slurm.check_sbatch_options(Resources(sbatch=options))


def test_a_job_that_slurm_has_forgotten_ends_as_its_node_said(tmp_path, monkeypatch):
    monkeypatch.setenv(RUN_FOLDER, str(tmp_path))
    (tmp_path / "2.succeeded").touch()
    active = [SimpleNamespace(external_jobid=number, job=number) for number in "123"]

    async def squeue(command, logger):
        return {"1": "RUNNING"}, 0

    def states(latency):
        settings = SimpleNamespace(latency_wait=latency)
        executor = SimpleNamespace(run_uuid="run", workflow=SimpleNamespace(execution_settings=settings))
        return asyncio.run(slurm._states(squeue, executor, active, "sacct", None))[0]

    assert states(latency=600) == {"1": "RUNNING", "2": "COMPLETED"}
    assert states(latency=0)["3"] == "FAILED" and slurm.STATES["3"] == FORGOTTEN


@pytest.mark.parametrize(
    ("state", "stopped", "again"),
    [("TIMEOUT", False, True), ("FAILED", True, True), ("FAILED", False, False), ("CANCELLED", True, False)],
)
def test_resubmission_follows_slurms_state(tmp_path, state, stopped, again):
    job, failures = Job("train_model/a", Call("a:b"), resumes=True, root=tmp_path), Failures(resubmissions=1)
    Causes(job.log).clear()
    if stopped:
        Causes(job.log).add(STOPPED)
    failures.ended(job, state, [])
    assert (job.name not in failures.messages) == again
    failures.ended(job, "TIMEOUT", [])
    assert job.name in failures.messages or not again


SIGNAL_UNDER_LOCK = """
import os, signal, snakemake.cli
from snakemake.scheduling.job_scheduler import JobScheduler
finish = JobScheduler._finish_jobs
def interrupted(self):
    JobScheduler._finish_jobs = finish
    os.kill(os.getpid(), signal.SIGTERM)
    finish(self)
JobScheduler._finish_jobs = interrupted
snakemake.cli.main()
"""


def test_a_sigterm_that_comes_while_the_scheduler_holds_its_lock_ends_the_run(tmp_path):
    project = Project(tmp_path)
    project.configure(sources={"mine": project.add_data("mine", 1)})
    project.snakemake = ["-c", SIGNAL_UNDER_LOCK]
    assert "Will exit" in project.run("data", fails=True).output


WAIT_FOR_A_GPU = """
from pathlib import Path
from groundflow.cluster.causes import Causes
from groundflow.cluster.resources import Allotment, local_gpu
from groundflow.plan.job import Job
with Causes(Path("log")).recorded():
    Path("waiting").touch()
    with local_gpu(Job("predict/a", None, "gpu"), Allotment(1, False, shared_gpus=2)):
        import os; print(os.environ["CUDA_VISIBLE_DEVICES"])
"""


@pytest.mark.parametrize("stopped", [True, False])
def test_a_job_that_waits_for_a_local_gpu_can_be_stopped_and_takes_the_first_that_is_free(tmp_path, stopped):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "5,7"}
    with locked(tmp_path / MEMO / "gpu-2"):
        with locked(tmp_path / MEMO / "gpu-1"):
            command = [sys.executable, "-c", WAIT_FOR_A_GPU]
            waiting = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)
            wait_for((tmp_path / "waiting").exists)
            if stopped:
                waiting.terminate()
                assert waiting.wait(60) == -signal.SIGTERM
        assert waiting.communicate(timeout=60)[0] == ("" if stopped else "5\n")
