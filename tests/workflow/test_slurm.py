"""`snakemake --profile slurm` on a real Slurm of two nodes, which has stand-ins for GPUs and no network."""

import copy
import json
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

from groundflow.cli.main import main
from tests.project import Project, wait_for

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).with_name("local-slurm.sh")
PROFILE = [
    "--profile",
    "slurm",
    "--slurm-init-seconds-before-status-checks",
    "1",
    "--seconds-between-status-checks",
    "1",
]
MODEL = "results/models/tiny"
# The executor waits ten seconds longer after each look at Slurm, which would be most of these tests' time.
IMPATIENT = """
import asyncio, snakemake.cli, snakemake_executor_plugin_slurm as plugin
plugin.Executor.sleep = lambda self: asyncio.sleep(1)
snakemake.cli.main()
"""
# Keeps a run of a few steps going for as long as a test needs it to, and makes it as slow to save as a real one.
DAWDLE = """
_step = TrainingLoop.take_step
def _dawdle(*arguments, **options):
    Path(f"step-{arguments[0].step}").touch()
    time.sleep(1 if Path("dawdle").exists() else 0)
    time.sleep(3 if arguments[0].stop_requested.is_set() else 0)
    return _step(*arguments, **options)
TrainingLoop.take_step = _dawdle
"""


class Submitted(NamedTuple):
    number: str
    comment: str
    state: str
    gres: str

    @property
    def rule(self):
        return self.comment.removeprefix("rule_").partition("_wildcards")[0]


class Slurm:
    def __init__(self, folder):
        self.bin, self.conf, self.earlier = folder / "bin", folder / "slurm.conf", 0
        self.environment = {"PATH": f"{self.bin}:{os.environ['PATH']}", "SLURM_CONF": str(self.conf)}

    def __call__(self, command, *arguments):
        return subprocess.check_output([self.bin / command, *arguments], env=os.environ | self.environment, text=True)

    def jobs(self):
        lines = self("squeue", "--noheader", "--states=all", "--sort=i", "--format=%i|%k|%T|%b").splitlines()
        return [job for line in lines if int((job := Submitted(*line.split("|"))).number) > self.earlier]

    def forget_jobs(self):
        self.earlier = max([self.earlier, *(int(job.number) for job in self.jobs())])

    def training(self):
        return [job for job in self.jobs() if job.rule == "train_model"]


@pytest.fixture(scope="module")
def slurm():
    if os.geteuid() != 0 or not shutil.which("slurmctld", path="/usr/sbin"):
        pytest.skip("needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2")
    # A socket's path must be short, which pytest's are not.
    with tempfile.TemporaryDirectory(prefix="slurm") as folder:
        environment = os.environ | {"SLURM_DIR": folder}
        try:
            subprocess.run([SCRIPT, "start"], env=environment, check=True)
            yield Slurm(Path(folder))
        finally:
            subprocess.run([SCRIPT, "stop"], env=environment, check=True)


@pytest.fixture(scope="module")
def configured(slurm, tmp_path_factory, tiny_backbone):
    project = Project(tmp_path_factory.mktemp("cluster"))
    backbone = str(tiny_backbone("qwen2_5_vl"))
    project.configure(
        sources={"mine": project.add_data("mine", 4)},
        benchmarks={name: project.add_benchmark(name, 2) for name in ("pro", "second")},
        experiments={
            "tiny": {"backbone": backbone, "max_steps": 80, "batch_size": 2, "decoder_channels": 8, "shards": 2}
        },
        resources={"cpu": {"cores": 1, "mem_mb": 500}, "gpu": {"cores": 1, "mem_mb": 500, "minutes": 20}},
    )
    with (project.own_code() / "training/loop.py").open("a") as module:
        module.write(DAWDLE)
    project.snakemake = ["-c", IMPATIENT]
    project.environment |= slurm.environment
    yield project
    # Without cgroups, Slurm loses track of a job's orphans.
    for process in processes_in(project):
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.fixture
def project(configured, slurm):
    slurm.forget_jobs()
    (configured / "dawdle").touch()
    started = []
    configured.submit = lambda target: started.append(configured.start(target, *PROFILE, local=False)) or started[-1]
    yield configured
    for process in started:
        process.kill()


def next_step(project, running):
    """Waits until training takes a step, and says which it was."""
    for path in project.folder.glob("step-*"):
        path.unlink()
    steps = wait_for(lambda: list(project.folder.glob("step-*")) or running.poll() is not None, 300)
    assert running.poll() is None, project.terminal.read_text()
    return min(int(path.name.removeprefix("step-")) for path in steps)


def processes_in(project):
    return [each for each in psutil.process_iter(["cmdline", "cwd"]) if each.info["cwd"] == str(project.folder)]


def nodes_of_ranks(project):
    ranks = [each.environ() for each in processes_in(project) if "groundflow.cluster.rank" in each.info["cmdline"][:5]]
    return {environment["RANK"]: environment["SLURMD_NODENAME"] for environment in ranks}


def test_all_runs_on_two_nodes_and_outlasts_a_time_limit(project, slurm):
    project.configure(resources={"gpu": {"gpu_type": "a100-80gb", "constraint": "fast"}, "train": {"nodes": 2}})
    running = project.submit("all")
    next_step(project, running)
    assert nodes_of_ranks(project) == {"0": "n1", "1": "n2"}

    onlooker = copy.copy(project)
    onlooker.terminal = project / "another-terminal.txt"
    assert "reason: is running" in onlooker.run("--dry-run", "all").output

    # The job that is submitted again must neither start over nor run this.
    module = project / "code/groundflow/training/loop.py"
    code = module.read_text()
    module.write_text(code + "raise SystemExit('edited')\n")
    slurm("scontrol", "update", f"JobId={slurm.training()[0].number}", "EndTime=now+1")
    wait_for(lambda: len(slurm.training()) == 2)
    # No periodic checkpoint was due, so this is the one that SIGTERM asked for.
    assert next_step(project, running) > 0
    (project / "dawdle").unlink()
    assert "It is submitted again" in project.finish(running)
    module.write_text(code)

    assert [job.state for job in slurm.training()] == ["TIMEOUT", "COMPLETED"]
    assert json.loads((project / MODEL / "training.json").read_text())["steps"] == 80
    assert project.record("train_model/tiny").attempts == 2
    assert json.loads((project / "results/eval/tiny/pro/metrics.json").read_text())["missing"] == 0
    on_gpus = [job.rule for job in slurm.jobs() if "gpu" in job.gres]
    assert on_gpus == ["train_model", "train_model", "predict", "predict"]
    assert [job.rule for job in slurm.jobs()].count("predict") == 2  # One for each shard, of both benchmarks.
    assert not {"index", "write_manifest", "collect_predictions", "score"} & {job.rule for job in slurm.jobs()}
    assert project.stale() == {}

    slurm.forget_jobs()
    (project / MODEL).unlink()
    project.finish(project.submit(MODEL))
    assert (project / MODEL).exists() and not slurm.jobs()


def test_a_job_goes_on_after_preemption_and_a_lost_node_but_not_after_a_cancel(project, slurm):
    project.configure(experiments={"tiny": {"learning_rate": 0.001}}, resources={"train": {"nodes": 1}})
    project.run("results/jobs/select_records/tiny")
    running = project.submit(MODEL)
    next_step(project, running)
    number = slurm.training()[0].number
    slurm("sbatch", "--partition=urgent", "--nodes=2", "--exclusive", "--output=/dev/null", "--wrap=true")
    wait_for(lambda: slurm.training()[0].state == "PENDING")
    assert next_step(project, running) > 0

    node = slurm("squeue", "--noheader", f"--job={number}", "--format=%N").strip()
    slurm("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=test")
    wait_for(lambda: slurm.training()[0].state == "PENDING")
    slurm("scontrol", "update", f"NodeName={node}", "State=RESUME")
    assert next_step(project, running) > 0

    # As Slurm does three minutes before a long job's time limit.
    slurm("scancel", "--signal=TERM", number)
    wait_for(lambda: len(slurm.training()) == 2)
    next_step(project, running)

    slurm("scancel", slurm.training()[1].number)
    assert "train_model/tiny failed. It was cancelled." in project.finish(running, fails=True)
    assert [job.state for job in slurm.training()] == ["FAILED", "CANCELLED"]


def test_a_failure_reaches_the_terminal_and_is_not_retried(project, slurm):
    (project / "dawdle").unlink()
    project.configure(experiments={"tiny": {"learning_rate": 1e30}}, resources={"train": {"nodes": 1}})
    project.run("results/jobs/select_records/tiny")
    output = project.finish(project.submit(MODEL), fails=True)
    assert "Lower learning_rate.\nLog: logs/train_model/tiny.log" in output
    assert [job.state for job in slurm.training()] == ["FAILED"]


def test_a_submission_that_slurm_refuses_says_why(project):
    project.configure(resources={"cpu": {"partition": "nowhere"}})
    project.add_data("mine", 5)
    output = project.finish(project.submit("results/data/mine/records.jsonl"), fails=True)
    assert "convert/mine was not submitted." in output
    assert "nvalid partition" in output


OWN_RULE = """
rule mine:
    input: "results/jobs/predict/tiny/pro/0/predictions.jsonl"
    output: "mine.txt"
    shell: "scontrol show job $SLURM_JOB_ID > {output}"
"""


def test_a_site_with_other_options_runs_groundflows_rules_and_the_users(configured, slurm, tmp_path):
    project = configured.copy(tmp_path / "copy")
    project.workflow, project.snakemake, project.environment = (
        project.folder,
        configured.snakemake,
        configured.environment,
    )
    main(["init", str(project.folder)])
    with (project / "Snakefile").open("a") as snakefile:
        snakefile.write(OWN_RULE)
    (project / "dawdle").unlink(missing_ok=True)
    gpu = {"gpu_type": "a100-80gb", "mem_mb": None, "mem_mb_per_cpu": 300, "qos": "normal"}
    cpu = {"partition": "urgent", "mem_mb": None, "constraint": "fast"}
    resources = {"gpu_option": "gpus", "cpu": cpu, "gpu": gpu}
    project.configure(experiments={"tiny": {"learning_rate": 1e-4, "max_steps": 1}}, resources=resources)
    project.run("train")
    assert "No faults" in project.groundflow("doctor", "--slurm")
    slurm.forget_jobs()
    project.run("mine.txt", *PROFILE, local=False)
    predicted, _ = slurm.jobs()
    shown = slurm("scontrol", "show", "job", predicted.number)
    assert "MinMemoryCPU=300M" in shown and re.search(r"TresPerJob=gres.gpu:a100-80gb:1", shown)
    assert "Partition=urgent" in (mine := (project / "mine.txt").read_text()) and "Features=fast" in mine
    assert "MinMemoryCPU=100M" in mine  # The cluster's default.


# Looks at the queue only once Slurm has forgotten every job, as after a long pause of the login node.
DROWSY = """
import asyncio, subprocess, snakemake.cli, snakemake_executor_plugin_slurm as plugin
query = plugin.query_job_status
async def late(command, logger):
    while (await query(command, logger))[0]:
        await asyncio.sleep(1)
    return await query(command, logger)
plugin.query_job_status = late
snakemake.cli.main()
"""


def test_a_job_that_slurm_has_forgotten_is_not_waited_for(slurm, tmp_path):
    project = Project(tmp_path)
    project.snakemake, project.environment = ["-c", DROWSY], slurm.environment
    (project / "bad.json").write_text("[{")
    good = project.add_data("good", 1)
    project.configure(sources={"good": good, "bad": good | {"path": "bad.json"}}, resources={"cpu": {"mem_mb": 500}})
    with slurm.conf.open("a") as conf:
        conf.write("MinJobAge=2\n")
    slurm("scontrol", "reconfigure")
    targets = [f"results/data/{name}/records.jsonl" for name in ("good", "bad")]
    run = project.run(*targets, *PROFILE, "--latency-wait", "2", local=False, fails=True)
    assert run.computed == {"convert/good"}
    assert "convert/bad failed. Cannot read bad.json" in run.output and "convert/good failed" not in run.output
