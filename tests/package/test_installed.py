"""As a new user: install the package outside the checkout, make a folder, and run a shortened demo in it."""

import csv
import html
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from groundflow.cache.record import read_record
from groundflow.cli.docs import PAGES
from groundflow.config.load import load_config
from groundflow.data.examples import Question
from groundflow.data.images import open_image
from groundflow.data.jsonl import read_jsonl
from groundflow.data.predictions import Prediction
from tests.manual import commands, runs_on_the_demo
from tests.project import REPOSITORY, Project
from tests.videos import write_video
from tests.workflow.test_slurm import PROFILE, slurm  # noqa: F401

pytestmark = pytest.mark.slow

PIP = [sys.executable, "-m", "pip", "--quiet"]


@dataclass
class User:
    bin: Path
    folder: Path

    def run(self, program, *arguments, path=(), variables=(), status=0):
        command = [self.bin / "python", "-m", "snakemake"] if program == "snakemake" else [self.bin / program]
        # Only the new environment and the system are on the PATH.
        environment = os.environ | dict(variables) | {"PATH": os.pathsep.join(map(str, [*path, self.bin, os.defpath]))}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(
            [*command, *arguments], cwd=self.folder, env=environment, text=True, timeout=1800, **streams
        )
        assert done.returncode == status and "Traceback" not in done.stdout, done.stdout
        return done.stdout

    def init(self, folder):
        self.run("groundflow", "init", folder)
        return User(self.bin, folder)

    def summary(self):
        with (self.folder / "results/summary.csv").open() as file:
            return list(csv.DictReader(file))


def install(requirement, folder):
    """Only groundflow is installed. The gigabytes of its dependencies are borrowed, without this checkout's link."""
    venv.create(folder)
    subprocess.run([*PIP, "--python", folder / "bin/python", "install", "--no-deps", requirement], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    user = User(folder / "bin", folder)
    assert user.run("python", "-c", "import groundflow; print(groundflow.__file__)").startswith(str(site))
    return user


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, REPOSITORY], check=True)
    return install(next(folder.glob("*.whl")), folder / "venv")


@pytest.fixture(scope="module")
def demo(installed, tmp_path_factory, tiny_backbone):
    """The demo's own config and real backbone, on a few screens. tests/probing audits the real prober."""
    user = installed.init(tmp_path_factory.mktemp("demo") / "my project")
    config = yaml.safe_load((path := user.folder / "config/config.yaml").read_text())
    config["screens"]["train"]["count"], config["screens"]["test"]["count"] = 4, 5
    config["experiments"]["demo"] |= {"max_steps": 4, "validation_share": 0.25}
    config["prober"] |= {"model": str(tiny_backbone("smolvlm")), "audit_examples": 16, "clicks": 2}
    path.write_text(yaml.safe_dump(config))
    assert "No faults." in user.run("groundflow", "doctor")
    user.run("snakemake", "all")
    shutil.copy(path, user.folder / "my.yaml")
    screenshot = open_image(min(user.folder.glob("results/screens/test/images/*")))
    screenshot.save(user.folder / "screenshot.png")
    write_video(user.folder / "recording.mp4", [screenshot] * 7, range(0, 7000, 1000), "mpeg4")
    return user


def test_the_demo_ends_in_a_report_and_a_second_run_does_nothing(demo, tmp_path):
    (row,) = demo.summary()
    assert (row["experiment"], row["leaked"]) == ("demo", "0") and int(row["examples"]) >= 40
    page = (demo.folder / "results/report.html").read_text(encoding="utf-8")
    revision = read_record(demo.folder / "results/models/demo").models["backbone"]
    for shown in (
        "a random click",
        "Training loss",
        "held-out training screenshots",
        "AUROC",
        '"mask":',
        revision,
    ):
        assert shown in page
    (tmp_path / "shown.yaml").write_text(html.unescape(re.search('id="settings">(.*?)</pre>', page, re.S)[1]))
    pins = {"experiments": {"demo": {"revision": revision}}}
    assert load_config(tmp_path / "shown.yaml") == load_config(demo.folder / "my.yaml", overrides=pins)
    assert "Nothing to be done" in demo.run("snakemake", "-c", "2", "all")


def test_the_command_line_clicks_where_the_workflow_did(demo):
    questions = read_jsonl(demo.folder / "results/jobs/read_benchmark/held-out/questions.jsonl", Question)
    predictions = read_jsonl(demo.folder / "results/eval/demo/held-out/predictions.jsonl", Prediction)
    # All of one screenshot's instructions, as in the workflow, so that BF16 rounds alike.
    asked = [question.instruction for question in questions if question.image == questions[0].image]
    screenshot = f"results/screens/test/images/{questions[0].image}"
    output = demo.run("groundflow", "predict", "results/models/demo", screenshot, *asked)
    for line, predicted in zip(output.splitlines()[-len(asked) :], predictions, strict=False):
        click = json.loads(line)
        assert (click["x"], click["y"]) == pytest.approx((predicted.x, predicted.y), abs=1)


def test_the_manual_is_installed(installed):
    listed = [line.split()[0] for line in installed.run("groundflow", "docs").split("\n\n")[0].splitlines()]
    assert listed == list(PAGES)
    assert installed.run("groundflow", "docs", "slurm") == (REPOSITORY / "docs/slurm.md").read_text(encoding="utf-8")


def shown(program):
    return pytest.mark.parametrize("arguments", list(filter(runs_on_the_demo, commands(program))), ids=" ".join)


@shown("snakemake")
def test_the_manuals_snakemake_commands_plan(demo, arguments):
    demo.run("snakemake", *arguments, "--dry-run")


@shown("groundflow")
def test_the_manuals_groundflow_commands_run(demo, arguments):
    demo.run("groundflow", *arguments)


@pytest.fixture
def tiny(installed, tmp_path, tiny_backbone):
    return tiny_project(installed, tmp_path, tiny_backbone)


def tiny_project(installed, folder, tiny_backbone):
    user, project = installed.init(folder), Project(folder)
    project.configure(
        sources={"mine": project.add_data("mine", 2)},
        benchmarks={"held": project.add_benchmark("held", 2)},
        experiments={"tiny": {"backbone": str(tiny_backbone("qwen2_5_vl")), "max_steps": 1, "decoder_channels": 8}},
        resources={"cpu": {"cores": 1, "mem_mb": 500}, "gpu": {"cores": 1, "mem_mb": 500}},
    )
    shutil.copy(project / "my.yaml", project / "config/config.yaml")
    return user


def test_doctor_asks_slurm_and_the_wheel_runs_on_it(tiny, slurm):  # noqa: F811
    cluster = {"path": [slurm.bin], "variables": {"SLURM_CONF": str(slurm.conf)}}
    Project(tiny.folder).configure(resources={"train": {"partition": "absent"}})
    output = tiny.run("groundflow", "doctor", "--slurm", "--configfile", "my.yaml", **cluster, status=1)
    assert re.findall("^(ok|FAULT) +Slurm, resources.(\\w+)", output, re.M) == [
        ("ok", "cpu"),
        ("FAULT", "train"),
        ("ok", "gpu"),
    ]
    assert not slurm.jobs()
    tiny.run("snakemake", *PROFILE, "all", **cluster)
    assert [job.state for job in slurm.training()] == ["COMPLETED"]
    assert [row["examples"] for row in tiny.summary()] == ["2"]


def test_jobs_run_in_the_pinned_conda_environment(tiny):
    if not (conda := shutil.which("conda")):
        pytest.skip("needs conda on the PATH")
    # Kept between runs, under the hash of the environment's file.
    prefix = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "groundflow/test-envs")
    tiny.run("snakemake", "-c", "2", "all", "--sdm", "conda", "--conda-prefix", prefix, path=[Path(conda).parent])
    python = yaml.safe_load((REPOSITORY / "envs/cpu.yaml").read_text())["dependencies"][0]
    packages = read_record(tiny.folder / "results/models/tiny").packages
    assert f"python={packages['python']}" == python and "snakemake" not in packages
    assert [row["examples"] for row in tiny.summary()] == ["2"]


def test_a_git_url_installs_a_workflow_that_runs(tmp_path, tiny_backbone):
    if not (REPOSITORY / ".git").exists():
        pytest.skip("needs a git checkout")
    user = tiny_project(install(f"git+{REPOSITORY.as_uri()}", tmp_path / "venv"), tmp_path / "work", tiny_backbone)
    user.run("snakemake", "all")
    assert [row["examples"] for row in user.summary()] == ["2"]
