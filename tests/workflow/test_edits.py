"""What an edit, an upgrade or a clean-up does to a trained model and its prefeatures."""

import ast
import copy
import json
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from groundflow.training.progress import saved_step
from tests.project import Project, wait_for

pytestmark = pytest.mark.slow

MODEL = "results/models/fast"
COSTLY = ["extract_vision/fast/0", "train_model/fast", "predict/fast/pro/0"]
NOTHING = "Nothing to be done"


@pytest.fixture(scope="module")
def built(tmp_path_factory, tiny_backbone):
    project = Project(tmp_path_factory.mktemp("built"))
    project.own_code()
    settings = {"freeze": "vision", "max_steps": 2, "decoder_channels": 8, "batch_size": 2}
    project.configure(
        sources={"a": project.add_data("one", 3), "b": project.add_data("two", 2)},
        benchmarks={"pro": project.add_benchmark("pro", 2)},
        experiments={"fast": {"backbone": str(tiny_backbone("qwen2_5_vl"))} | settings},
    )
    project.run("all")
    project.make_costly(*COSTLY)
    return project


@pytest.fixture
def project(built, tmp_path):
    """The built project itself, put back afterwards, because the screenshots of a copy would be verified again."""
    parts = ["code", "store", "results", "my.yaml"]
    subprocess.run(["cp", "-a", *parts, tmp_path], cwd=built.folder, check=True)
    yield built
    subprocess.run(["rm", "-rf", *parts], cwd=built.folder, check=True)
    subprocess.run(["cp", "-a", *parts, built.folder], cwd=tmp_path, check=True)


def edit(project, module, old="", new="EDITED = True\n"):
    path = project / "code/groundflow" / module
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1) if old else text + new)


def change(project, **settings):
    project.configure(experiments={"fast": settings})


def follow(project, output, command):
    """Run the command that a message gives, as it is written."""
    (line,) = re.findall(rf"^  (groundflow {command} .*)", output, re.MULTILINE)
    subprocess.run([sys.executable, "-m", *shlex.split(line)], env=os.environ | project.environment, check=True)


def test_what_changes_no_result_computes_nothing(project):
    for path in (project / "code/groundflow").rglob("*.py"):
        path.write_text(f'"""Another docstring."""\n{ast.unparse(ast.parse(path.read_bytes()))}\n# a comment\n')
    edit(project, "backbones/families/smolvlm.py")
    edit(project, "backbones/families/smolvlm_processor.py")
    edit(project, "backbones/families/qwen3_5.py")
    edit(project, "config/training.py", "    max_steps:", "    novel: bool = False\n    max_steps:")
    change(project, max_pixels=5_720_064, queries="conversation", workers=1)
    assert project.stale().keys() == {"write_report"}  # It shows the config.

    config = project / "my.yaml"
    config.write_text(config.read_text().replace("\n  a:\n", "\n  z:\n"))
    assert project.run("all").stages == {"score", "write_model_card", "write_report"}
    change(project, novel=True)
    assert "experiment.novel was False and is True" in project.run("--dry-run", "all").output


@pytest.mark.parametrize(
    ("module", "old", "new", "reason"),
    [
        ("config/training.py", 'else self.freeze == "all"', "else True", "queries was 'conversation'"),
        ("config/training.py", "PositiveFloat = 1e-4", "PositiveFloat = 2e-4", "learning_rate was 0.0001"),
        ("backbones/registry.py", "5_720_064", "5_000_000", "max_pixels was 5720064"),
        ("plan/versions.py", "", "VERSIONS['train_model'] = 99\n", "its output has changed"),
    ],
)
def test_a_changed_default_or_stage_version_counts(project, module, old, new, reason):
    edit(project, module, old, new)
    assert reason in project.groundflow("status")
    assert "train_model/fast" in project.stale()


def test_an_edit_under_a_costly_result_stops_the_run_until_it_is_kept(project):
    edit(project, "seg2click/loss.py")
    edit(project, "training/reads.py")
    (project / "results/data/a/summary.json").unlink()
    output = project.run("all", fails=True).output
    assert "seg2click/loss.py, training/reads.py" in output and "They took 6.00 hours" in output
    assert not (project / "results/data/a/summary.json").exists()
    project.run("data")
    follow(project, output, "keep")
    assert project.run("all").computed == {"validate_prefeatures/fast"}  # It is cheap, and under nothing costly.
    assert re.search("Made with other code in seg2click/loss.py.*train_model/fast", project.groundflow("status"))
    edit(project, "seg2click/loss.py", new="AGAIN = True\n")
    project.run("--dry-run", "all", fails=True)


def test_forgetting_computes_it_again_and_the_old_model_serves_until_then(project):
    edit(project, "prefeatures/writer.py")
    follow(project, project.run("all", fails=True).output, "gc --forget")
    assert (project / MODEL / "model.safetensors").exists()
    assert f"{MODEL} is out of date" in project.stale()["train_model/fast"]
    assert {"extract_vision/fast/0", "train_model/fast"} <= project.run("all").computed
    assert project.record("extract_vision/fast/0").notes["entries"] == {"computed": 5, "reused": 0}
    assert project.stale() == {}


def test_an_edit_to_a_cheap_stage_stops_the_run_only_under_a_costly_one(project):
    edit(project, "scoring/metrics.py")
    assert "score/fast/pro" in project.run("all").computed
    edit(project, "data/convert.py")
    output = project.run("data", fails=True).output
    assert "data/convert.py" in output and "train_model/fast (2.00)" in output


def test_another_release_keeps_results_and_status_names_it(project):
    edit(project, "__init__.py", new='__version__ = "9.0"\n')
    edit(project, "seg2click/loss.py")
    record = project / MODEL / "run.json"
    record.write_text(re.sub(r'"torch": "[^"]*"', '"torch": "1.0"', record.read_text()))
    assert project.run("all").stages == {"write_report"}
    assert re.search(
        r"Made with groundflow [\d.]+, torch 1.0 \(now .*\): train_model/fast", project.groundflow("status")
    )


def test_an_edit_that_comes_with_another_release_is_still_an_edit(project):
    edit(project, "__init__.py", new='__version__ = "9.0"\n')
    for command in ("init -q", "add .", "-c user.name=t -c user.email=t@example.org commit -qm release"):
        subprocess.run(["git", *command.split()], cwd=project / "code", check=True)
    edit(project, "seg2click/decoder.py", new="# a comment\n")
    edit(project, "seg2click/loss.py")
    assert "has changed: seg2click/loss.py." in project.run("all", fails=True).output


def test_a_models_files_are_protected_and_its_readme_is_the_users(project):
    files = [path for path in (project / MODEL).resolve().rglob("*") if path.is_file()]
    modes = {path.stat().st_mode & 0o777 for path in files if path.name not in ("run.json", "README.md")}
    assert modes == {0o444}
    (project / MODEL / "README.md").unlink(missing_ok=True)
    (project / MODEL / "README.md").write_text("Mine")
    assert not project.run("all").stages & {"train_model", "predict"}
    assert "intact" in project.groundflow("verify", "--repair")
    (project / MODEL / "model.safetensors").unlink()
    assert project.stale()["train_model/fast"] == "model.safetensors is missing"
    assert "model.safetensors is missing" in project.run("all", fails=True).output
    assert "cannot be kept without model.safetensors" in project.groundflow("keep", fails=True)


def test_a_kept_model_may_lack_its_adapter_and_takes_over_no_file(project):
    shutil.rmtree(project / MODEL / "adapter")
    (project / MODEL / "notes.md").write_text("Mine")
    project.groundflow("keep")
    (project / MODEL / "notes.md").unlink()
    assert "train_model/fast" not in project.stale()


def test_a_changed_shard_is_noticed_and_made_again(project):
    (shard,) = project.folder.glob("store/features/*/*.safetensors")
    good = shard.read_bytes()
    shard.chmod(0o644)
    shard.write_bytes(good[:-1] + bytes([good[-1] ^ 1]))
    assert "shared files" in project.stale()["extract_vision/fast/0"]
    assert project.run("results/jobs/extract_vision/fast/0").computed <= {"extract_vision/fast/0"}
    assert shard.read_bytes() == good


def test_a_cancelled_rerun_costs_neither_the_model_nor_its_own_progress(project):
    finished = (project / MODEL).resolve()
    change(project, max_steps=100_000, save_minutes=0)
    running = project.start(MODEL)
    wait_for(lambda: list(project.folder.glob("store/train_model/*.partial/.resume/state.safetensors")), 300)
    assert (project / MODEL).resolve() == finished
    wait_for(lambda: re.match(r"is running: step \d+ of 100000, [\d:]+ left", project.stale()["train_model/fast"]))
    onlooker = copy.copy(project)
    onlooker.terminal = project / "another-terminal.txt"
    assert "reason: is running" in onlooker.run("--dry-run", MODEL).output
    os.killpg(running.pid, signal.SIGTERM)
    project.finish(running, fails=True)
    assert (project / MODEL).resolve() == finished
    (partial,) = project.folder.glob("store/train_model/*.partial")
    step = saved_step(partial)

    edit(project, "training/export.py", new="# a comment\n")
    assert project.stale()["train_model/fast"] == f"will resume at step {step}; {MODEL} is out of date until then"
    edit(project, "training/export.py")
    follow(project, project.run("--dry-run", MODEL, fails=True).output, "keep")
    assert project.stale()["train_model/fast"].startswith(f"will resume at step {step}")
    project.groundflow("gc", "--delete", "--models")
    change(project, learning_rate=0.01)
    assert project.stale()["train_model/fast"].startswith("starts over, because experiment.learning_rate was 0.0001")

    shutil.rmtree(project / "results")
    assert "2 models are kept" in project.groundflow("gc", "--delete")
    assert saved_step(partial) == step and (finished / "model.safetensors").exists()
    project.groundflow("gc", "--delete", str(partial.relative_to(project.folder)))
    assert not partial.exists() and finished.exists()


def test_what_the_config_asks_for_is_never_garbage(project):
    finished, entries = (project / MODEL).resolve().relative_to(project.folder), project.entries()
    shutil.rmtree(project / "results")
    project.groundflow("gc", "--delete", "--models")
    assert "The config asks for" in project.groundflow("gc", "--delete", str(finished), fails=True)
    assert project.entries() == entries
    assert project.run("all").computed == set()
    assert json.loads((project / "results/eval/fast/pro/metrics.json").read_text())["examples"] == 2


@pytest.mark.parametrize("answer", ["n", "y"])
def test_a_terminal_is_asked_before_a_model_goes(project, answer):
    finished = (project / MODEL).resolve()
    (finished / "notes.txt").write_text("mine")
    change(project, learning_rate=0.01)
    shutil.rmtree(project / "results")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    command = [sys.executable, "-m", "groundflow", "gc", "--delete", "--models", "--configfile", "my.yaml"]
    environment = os.environ | project.environment
    output = subprocess.check_output(command, cwd=project.folder, env=environment, stdin=terminal, text=True)
    assert finished.name in output.partition("[y/N]")[0]
    assert len(list(finished.parent.glob("*/model.safetensors"))) == (answer == "n")
    assert [path.read_text() for path in finished.parent.glob("*/notes.txt")] == ["mine"]
