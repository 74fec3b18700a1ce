"""Damage to the store, and cleaning it, in a project that loads no model."""

import os
import shutil
import subprocess

import pytest

from tests.project import Project, wait_for

RECORDS = "results/data/mine/records.jsonl"
TARGET = f"{RECORDS}.idx"
AS_IF_COMPILING = """
import os, pathlib
for cache in filter(None, map(os.environ.get, ["TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"])):
    os.makedirs(cache, exist_ok=True)
    pathlib.Path(cache, "kernel").write_text("compiled")
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project")
    project.configure(sources={"mine": project.add_data("mine", 2)})
    (tmp_path / "shared").mkdir()
    (project / "store").symlink_to(tmp_path / "shared")
    project.run(TARGET)
    return project


def test_gc_deletes_only_when_told_to_and_only_what_groundflow_made(project):
    names = ["data/shots/a.png", f"convert/{'a' * 64}/train.json", f"convert/{'b' * 64}.partial/a", "features/x/y.bin"]
    theirs = [project / "store" / name for name in [*names, "runs/first/run.json"]]
    for path in theirs:
        path.parent.mkdir(parents=True)
        path.write_text("{}")
    earlier = project.entries()
    project.add_data("mine", 3)
    project.run(TARGET)
    assert "2 can be deleted" in project.groundflow("gc")
    assert earlier <= project.entries()
    project.groundflow("gc", "--delete", "--models")
    assert all(path.exists() for path in theirs)
    assert earlier & project.entries() == {theirs[-1].parent}
    assert (project / TARGET).exists()


def test_jobs_keep_their_kernels_in_the_store_until_gc_is_given_that_folder(project, monkeypatch):
    for name in ("TRITON_CACHE_DIR", "TRITON_HOME", "TORCHINDUCTOR_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    with (project.own_code() / "data/convert.py").open("a") as code:
        code.write(AS_IF_COMPILING)
    project.environment["TORCHINDUCTOR_CACHE_DIR"] = str(project / "my-cache")
    project.run(TARGET)
    kernel, users_own = project / "store/memo/kernels/triton/kernel", project / "my-cache/kernel"
    assert "Compiled kernels are kept" in project.groundflow("gc", "--delete")
    assert kernel.exists()
    project.groundflow("gc", "--delete", "store/memo/kernels")
    assert users_own.exists() and not kernel.exists()


def test_a_forgotten_result_is_computed_again_and_the_old_one_kept(project):
    old = project.record("convert/mine")
    project.groundflow("gc", "--forget", RECORDS)
    assert project.stale()["convert/mine"] == "was forgotten"
    assert project.run(TARGET).computed == {"convert/mine"}
    assert f"{old.key}.aside" in project.groundflow("gc")


@pytest.mark.parametrize("repair", [False, True])
def test_an_edited_result_is_noticed_and_made_again(project, repair):
    path = (project / RECORDS).resolve()
    good, before = path.read_bytes(), path.stat()
    assert before.st_mode & 0o777 == 0o444
    path.chmod(0o644)
    path.write_bytes(good.replace(b"open", b"shut"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.stale()["convert/mine"] == "records.jsonl has changed"
    if repair:
        assert "records.jsonl: has changed" in project.groundflow("verify", fails=True)
        project.groundflow("verify", "--repair")
    project.run(TARGET)
    assert (project / RECORDS).read_bytes() == good


def test_the_next_run_heals_a_purged_store(project):
    shutil.rmtree((project / "store").resolve())
    assert project.run(TARGET).computed == {"convert/mine", "index/mine"}
    (project / "results/jobs/convert/mine/run.json").unlink()
    assert project.run(TARGET).computed == {"convert/mine"}


def test_an_edit_that_comes_with_another_release_is_run(project):
    code = project.own_code()
    (code / "__init__.py").write_text((code / "__init__.py").read_text() + '__version__ = "9.0"\n')
    for command in ("init -q", "add .", "-c user.name=t -c user.email=t@example.org commit -qm release"):
        subprocess.run(["git", *command.split()], cwd=code, check=True)
    (code / "data/convert.py").write_text((code / "data/convert.py").read_text() + "EDITED = True\n")
    assert "convert/mine" in project.run(TARGET).computed


def test_a_job_that_waits_while_the_code_changes_runs_the_code_that_the_run_began_with(project):
    module = project.own_code() / "data/convert.py"
    with module.open("a") as file:
        file.write("\n_convert = convert\ndef convert(**given):\n    _convert(**given)\n")
        file.write("    open('read', 'w').close()\n    open('gate').read()\n")
    os.mkfifo(project / "gate")
    running = project.start(TARGET)
    wait_for((project / "read").exists)
    module.write_text("half an edit(")
    (project / "gate").write_text("")
    project.finish(running)
    assert (project / TARGET).exists()


def test_jobs_run_on_a_file_system_without_locks(project):
    (project / "site").mkdir()
    (project / "site/sitecustomize.py").write_text(
        "import errno, fcntl\n"
        "def refuse(*_): raise OSError(errno.ENOSYS, 'Function not implemented')\n"
        "fcntl.flock = fcntl.lockf = refuse\n"
    )
    project.environment["PYTHONPATH"] = os.pathsep.join([str(project / "site"), os.environ.get("PYTHONPATH", "")])
    project.add_data("mine", 3)
    assert project.run(TARGET).computed == {"convert/mine", "index/mine"}
