"""One process and one loading for all of a model's pending benchmarks and refinements."""

import os
import signal

import pytest

from tests.project import Project, wait_for

pytestmark = pytest.mark.slow

# In place of a model, which would take most of the test's time to import.
SPY = """
import os, time
from pathlib import Path
from groundflow.cache.record import note
from groundflow.data.clicks import Click
from groundflow.errors import UserError

class Spy:
    def __init__(self, folder, experiment):
        note("gpu", "spy")
        self.say("load")

    def say(self, what):
        with open("spy.txt", "a") as file:
            print(what, file=file)

    def ground(self, image, instructions):
        [text] = instructions
        if Path(f"fail-{text}").exists():
            raise UserError(f"No {text}.")
        while Path(f"hang-{text}").exists():
            Path("hanging").touch()
            time.sleep(0.05)
        self.say(text + " again" * (image.width == 64))
        return [Click(30, 20, 0.5, "spied")]

load_generator = Spy
"""


def add_benchmarks(project, *names):
    for name in names:
        project.configure(benchmarks={name: project.add_benchmark(name, 2)})
        text = (file := project / f"{name}/train.json").read_text()
        file.write_text(text.replace("open settings", f"{name}0", 1).replace("open settings", f"{name}1"))


def seen(project):
    lines = (project / "spy.txt").read_text().splitlines()
    (project / "spy.txt").unlink()
    return lines


def clicks(experiment, benchmarks):
    return [f"results/jobs/predict/{experiment}/{benchmark}/0" for benchmark in benchmarks]


@pytest.fixture
def project(tmp_path, tiny_backbone):
    project = Project(tmp_path)
    (project.own_code() / "generation/load.py").write_text(SPY)
    project.configure(experiments={"model": {"generator": str(tiny_backbone("qwen2_vl"))}})
    add_benchmarks(project, "a", "b", "c")
    return project


def test_a_model_is_loaded_once_for_what_is_asked_for_and_pending(project):
    project.configure(experiments={"close": {"refine": "model", "zoom": True, "zoom_size": 64}})
    assert "Warning" not in project.run(*clicks("model", "ab"), *clicks("close", "b")).output
    assert seen(project) == ["load", "a0", "a1", "b0", "b1", "b0 again", "b1 again"]
    assert project.record("predict/close/b/0").gpus == 1

    project.configure(experiments={"wary": {"refine": "model", "abstain_below": 0.9}})
    run = project.run(*clicks("model", "abc"), *clicks("wary", "a"))
    assert run.computed == {"predict/model/c/0", "predict/wary/a/0"}
    assert seen(project) == ["load", "c0", "c1"]


def test_a_kill_loses_nothing_and_a_failure_stops_only_its_own_benchmark(project):
    (project / "hang-b1").touch()
    running = project.start(*clicks("model", "abc"))
    wait_for(lambda: (project / "hanging").exists() or running.poll() is not None)
    wait_for(lambda: any(file.stat().st_size for file in project.folder.glob("store/predict/*.partial/*.jsonl")))
    os.killpg(running.pid, signal.SIGTERM)
    project.finish(running, fails=True)
    assert seen(project) == ["load", "a0", "a1", "b0"]

    (project / "hang-b1").unlink()
    (project / "fail-c0").touch()
    add_benchmarks(project, "d")
    run = project.run("--keep-going", *clicks("model", "abcd"), fails=True)
    assert run.computed == {"read_benchmark/d", "predict/model/b/0", "predict/model/d/0"}
    assert [line for line in seen(project) if line != "load"] == ["b1", "d0", "d1"]
    assert "predict/model/c/0 failed. No c0." in run.output and "b/0 failed" not in run.output
