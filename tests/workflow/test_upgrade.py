"""A project that the released code stored, opened by today's code."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from groundflow.training.progress import saved_step
from tests.project import REPOSITORY, Project, wait_for
from tests.recipes import follow

pytestmark = pytest.mark.slow

RELEASE = "c298f1e"
COSTLY = {"extract_vision", "extract_language", "train_model", "predict"}
TINY = {"max_steps": 2, "decoder_channels": 8, "batch_size": 2}
STEPS = 40


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    if not (REPOSITORY / ".git").exists():
        pytest.skip("needs a git checkout")
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=REPOSITORY, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def stored(released, tmp_path_factory, tiny_backbone):
    project, backbone = Project(tmp_path_factory.mktemp("stored")), str(tiny_backbone("qwen2_5_vl"))
    project.workflow, project.environment["PYTHONPATH"] = released, str(released / "src")
    project.configure(
        # By name these are in the opposite order to their digests.
        sources={"a": project.add_data("one", 3), "b": project.add_data("two", 2)},
        benchmarks={"pro": project.add_benchmark("pro", 2)},
        experiments={
            "frozen": {"backbone": backbone, "freeze": "all"} | TINY,
            "zoomed": {"refine": "frozen", "zoom": True, "zoom_size": 64},
            "again": {"checkpoint": "results/models/frozen"},
        },
    )
    project.run("all")
    half = {"backbone": backbone, "freeze": "vision"} | TINY | {"max_steps": STEPS, "save_minutes": 0}
    project.configure(experiments={"half": half})
    running = project.start("results/models/half")
    wait_for(lambda: list(project.folder.glob("store/train_model/*.partial/.resume/state.safetensors")), 600)
    os.killpg(running.pid, signal.SIGTERM)
    project.finish(running, fails=True)
    project.configure(experiments={"half": {"save_minutes": 15}})
    return project


@pytest.fixture
def project(stored, tmp_path):
    project = stored.copy(tmp_path / "copy")
    project.own_code()  # A clone with uncommitted changes would count as edited.
    return project


def test_it_keeps_its_models_prefeatures_and_predictions_and_its_training_goes_on(project):
    (partial,) = project.folder.glob("store/train_model/*.partial")
    step, stale = saved_step(partial), project.stale()
    assert 0 < step < STEPS
    assert f"will resume at step {step}" in stale["train_model/half"]
    assert "Made with groundflow 0.1.0: train_model/frozen" in project.groundflow("status")
    before = {path: path.read_bytes() for path in (project / "results/models/frozen").resolve().glob("*.*")}
    clicks = (project / "results/eval/again/pro/predictions.jsonl").read_bytes()
    project.groundflow("gc", "--delete", "--models")

    run = project.run("all")
    redone = {"train_model/half", "predict/half/pro/0", "predict/zoomed/pro/0"}  # Zoom has a new version.
    assert {job for job in run.computed if job.split("/")[0] in COSTLY} == redone
    assert project.record("train_model/half").attempts == 2
    assert f" {step}/{STEPS} " in run.output and f" 0/{STEPS} " not in run.output
    assert json.loads((project / "results/models/half/training.json").read_text())["steps"] == STEPS
    assert (project / "results/eval/again/pro/predictions.jsonl").read_bytes() == clicks
    assert {path: path.read_bytes() for path in before} == before
    assert {path.stat().st_mode & 0o777 for path in before} == {0o444}
    assert "intact" in project.groundflow("verify")
    assert project.stale() == {}

    # An edit from now on is the user's.
    project.make_costly("train_model/frozen")
    with (project / "code/groundflow/seg2click/loss.py").open("a") as module:
        module.write("CHANGED = 1\n")
    assert "seg2click/loss.py" in project.run("--dry-run", "all", fails=True).output


def test_its_features_are_added_to_and_its_sources_can_be_renamed(project):
    text = (project / "my.yaml").read_text()
    (project / "my.yaml").write_text(text.replace("\n  a:\n", "\n  z:\n"))
    assert not project.run("results/models/frozen").stages & COSTLY
    project.add_data("two", 3)
    project.run("results/jobs/extract_vision/frozen/0")
    assert project.record("extract_vision/frozen/0").notes["entries"] == {"computed": 1, "reused": 5}
    assert len(list(project.folder.glob("store/features/vision-*/precision"))) == 1


def test_a_working_folder_is_told_the_one_step_and_loses_nothing(released, project):
    for part in ("rules", "workflow", "envs"):
        shutil.copytree(released / part, project / part)
    shutil.copy(released / "Snakefile", project / "Snakefile")
    project.workflow = project.folder
    assert "Run `groundflow init .`" in project.run("--dry-run", "all", fails=True).output
    before = set(project.folder.rglob("*"))
    assert "will resume at step" in follow(project, "upgrading")
    assert before <= set(project.folder.rglob("*"))
    assert (project / "Snakefile.0.1.0").read_bytes() == (released / "Snakefile").read_bytes()
    assert "will resume at step" in project.run("--dry-run", "all").output
