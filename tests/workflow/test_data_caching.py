"""What reruns, in a project that loads no model: two sources, a benchmark, and someone else's clicks."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.project import REPOSITORY, Project, draw_screen, wait_for

NOTHING = "Nothing to be done"
TARGET = "results/eval/theirs/pro/metrics.json"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("built"))
    (project / "clicks.jsonl").write_text('{"id": "train_0", "x": 30, "y": 20}\n')
    project.configure(
        sources={"one": project.add_data("one", 3), "two": project.add_data("two", 2)},
        benchmarks={"pro": project.add_benchmark("pro", 2)},
        experiments={"theirs": {"predictions": {"pro": "clicks.jsonl"}}},
    )
    project.first_run = project.run("all").output
    return project


@pytest.fixture
def project(built):
    """The built project itself, put back as it was afterwards, because a copy would have to be verified again."""
    texts = {path: path.read_bytes() for path in [built / "my.yaml", built / "clicks.jsonl", built / "one/train.json"]}
    links = {path: path.readlink() for path in (built / "results").rglob("*") if path.is_symlink()}
    yield built
    for path, text in texts.items():
        path.write_bytes(text)
    for path, target in links.items():
        path.unlink(missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target)


def rewrite_unnoticeably(path, write):
    before = path.stat()
    write(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_a_second_run_does_nothing(project):
    assert json.loads((project / TARGET).read_text())["hits"] == 1
    assert NOTHING in project.run("all").output
    assert project.stale() == {}


def test_a_run_prints_a_line_for_each_start_and_end_and_then_its_scores(project):
    jobs = len(list(project.folder.glob("logs/**/*.log")))
    assert len(re.findall(r"^[\d:]+ (start|done) ", project.first_run, re.MULTILINE)) == 2 * jobs
    assert "resources:" not in project.first_run and "jobid" not in project.first_run
    assert "jobid" in min(project.folder.glob(".snakemake/log/*")).read_text()
    for output in (project.first_run, project.run("all").output):
        assert re.search(r"theirs +50.0%", output) and output.endswith("The report is results/report.html\n")
    assert "theirs on pro: Hit@1 50.0% (1 of 2)" in project.run("evaluate").output
    assert "Building DAG" in project.run("all", "--printshellcmds").output


def test_new_bytes_with_the_old_size_and_time_rerun_one_source_alone(project):
    rewrite_unnoticeably(
        project / "one/train.json", lambda path: path.write_text(path.read_text().replace("open", "shut"))
    )
    assert project.stale()["convert/one"] == "input files.0 changed"
    run = project.run("data")
    assert {"convert/one", "verify_source/one"} <= run.computed
    assert all(job.split("/")[1] == "one" for job in run.computed)
    assert "shut settings" in (project / "results/data/one/records.jsonl").read_text()


def test_reindenting_converts_again_and_nothing_more(project):
    path = project / "one/train.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=3))
    assert project.run("results/data/one/summary.json").computed == {"convert/one"}


def test_a_dry_run_shows_all_that_may_run_and_changes_nothing(project):
    (project / "clicks.jsonl").write_text('{"id": "train_1", "x": 0, "y": 0}\n')
    times = lambda: {path: path.lstat().st_mtime_ns for path in (project / "results").rglob("*")}  # noqa: E731
    before = times()
    output = project.run("--dry-run", "all").output
    rules = {line.split()[1] for line in output.splitlines() if line.startswith("rule ")}
    assert rules == {"import_predictions:", "collect_predictions:", "score:", "list_examples:", "write_report:", "all:"}
    assert "reason: input path.0 changed" in output
    assert times() == before


def test_a_deleted_link_comes_back_without_computing(project):
    (project / TARGET).unlink()
    assert project.run(TARGET).computed == set()
    assert (project / TARGET).exists()


def test_a_mistake_ends_in_its_cause_and_the_log_and_loses_nothing(project):
    before = project.entries()
    project.configure(sources={"one": {"expected_records": 4}})
    output = project.run("results/data/one/records.jsonl.idx", fails=True).output
    assert "index/one failed." in output
    assert "expected_records" in output.rpartition("index/one failed.")[2]
    assert "Log: logs/index/one.log" in output
    assert project.entries() == before


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"sources": {"one": {"imgaes": "x"}}}, "sources.one.imgaes: unknown key. Did you mean `images`?"),
        ({"sources": {"one": {"path": "nowhere.json"}}}, "There is no file nowhere.json"),
    ],
)
def test_a_faulty_config_ends_in_one_message(project, sections, message):
    project.configure(**sections)
    assert message in "\n".join(project.run("all", fails=True).output.splitlines()[-2:])


def test_a_real_file_where_a_link_belongs_is_left_alone(project):
    (project / TARGET).unlink()
    (project / TARGET).write_text("mine")
    assert "should be a link" in project.run("--forceall", "all", fails=True).output
    assert (project / TARGET).read_text() == "mine"


def test_an_input_that_changes_under_its_job_fails_it(built, tmp_path):
    project = built.copy(tmp_path / "copy")
    # The job waits, once it has read its input, until the test lets it go.
    with (project.own_code() / "data/convert.py").open("a") as module:
        module.write(
            "\n_convert = convert\n"
            "def convert(**arguments):\n"
            "    _convert(**arguments)\n"
            "    Path('read').touch()\n"
            "    Path('gate').read_bytes()\n"
        )
    os.mkfifo(project / "gate")
    assert project.stale()["convert/two"] == "code changed: data/convert.py"
    before, running = project.entries(), project.start("results/data/two/records.jsonl")
    wait_for((project / "read").exists)
    assert "A run is in progress" in project.groundflow("gc", "--delete", fails=True)
    project.add_data("two", 3)
    (project / "gate").write_bytes(b"")
    assert "two/train.json changed while the job was reading it" in project.finish(running, fails=True)
    assert project.entries() == before


@pytest.mark.slow
def test_a_new_screenshot_with_the_old_size_and_time_reruns_what_depends_on_it(built, tmp_path):
    project = built.copy(tmp_path / "copy")
    project.run("all")
    rewrite_unnoticeably(project / "one/images/1.png", lambda path: draw_screen(path, "another"))
    expected = {"verify_images/one/0", "verify_source/one", "find_leaks/pro/one", "write_report"}
    assert project.run("all").computed == expected


@pytest.mark.slow
def test_snakemake_writes_its_own_report(project, tmp_path):
    project.run("all", "--report", tmp_path / "snakemake.html")
    assert "summary.csv" in (tmp_path / "snakemake.html").read_text()


def test_the_catalog_snakefile_plans_the_demo(tmp_path):
    command = [
        "-m",
        "snakemake",
        "--dry-run",
        "--snakefile",
        REPOSITORY / "workflow/Snakefile",
        "--directory",
        tmp_path,
    ]
    output = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True).stdout
    assert "rule train_model:" in output
    assert not (tmp_path / "store").exists()
