"""Users' rules before, after and beside groundflow's."""

import json
import shutil
import subprocess
import sys

import pytest

from groundflow.cli.main import main
from tests.project import REPOSITORY, Project

NOTHING = "Nothing to be done"
RULES = """
rule clean:
    input: "mine/train.json"
    output: "clean/train.json"
    shell: "sed s/open/shut/ {input} > {output}"

rule gather:
    output: directory("gathered")
    shell: "cp -r pro gathered"

rule click:
    output: "results/clicks/{shard}.jsonl"
    params: x=config["x-click"]["x"]
    run: open(output[0], "w").write('{"id": "train_0", "x": %d, "y": 20}' % params.x)

rule note:
    input: "results/eval/theirs/pro/metrics.json", "results/jobs/convert/mine/records.jsonl"
    output: "results/eval/theirs/pro/note.txt"
    shell: "cat {input} > {output}"
"""
NOTE = "results/eval/theirs/pro/note.txt"


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.workflow = tmp_path
    main(["init", str(tmp_path)])
    project.configure(sources={"mine": project.add_data("mine", 2)})
    return project


def append(project, text):
    with (project / "Snakefile").open("a") as file:
        file.write(text)


def replace(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def bare(project, program, *arguments, status=0):
    """Without `--configfile`."""
    done = subprocess.run(
        [sys.executable, "-m", program, *arguments], cwd=project.folder, capture_output=True, text=True, check=False
    )
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.slow
def test_rules_make_data_read_results_and_rerun_when_edited(project):
    project.add_data("pro", 2)
    project.configure(
        sources={"mine": {"path": "clean/train.json"}},
        benchmarks={"pro": {"path": "gathered/train.json", "layout": "conversations"}},
        experiments={"theirs": {"predictions": {"pro": "results/clicks/first.jsonl"}}},
        **{"x-click": {"x": 30}},
    )
    append(project, RULES)
    assert "a rule of yours has yet to make clean/train.json" in project.groundflow("doctor")
    project.run(NOTE)
    assert '"hits": 1' in (project / NOTE).read_text() and "shut settings" in (project / NOTE).read_text()
    assert NOTHING in project.run(NOTE).output

    replace(project / "Snakefile", "cat {input}", "tac {input}")
    assert "Code has changed" in project.run(NOTE).output
    replace(project / "Snakefile", "s/open/shut/", "-e s/open/shut/")
    assert project.run(NOTE).computed == set()
    replace(project / "Snakefile", "s/open/shut/", "s/open/hide/")
    project.configure(**{"x-click": {"x": 100}})
    project.run(NOTE)
    assert '"hits": 0' in (project / NOTE).read_text() and "hide settings" in (project / NOTE).read_text()


def test_screenshots_that_a_rule_makes_again_are_verified_again(project):
    append(project, 'rule shots:\n output: directory("shots")\n shell: "cp -r mine/images shots"')
    project.configure(sources={"mine": {"images": "shots"}})
    project.run("data")
    project.add_data("other", 2)
    replace(project / "Snakefile", "mine/images", "other/images")
    assert {"verify_images", "verify_source"} <= project.run("data").stages
    assert project.stale().keys() <= {"write_report"}


def test_a_rule_reruns_when_an_earlier_result_is_linked_again(project):
    append(
        project, 'rule count:\n input: "results/data/mine/records.jsonl"\n output: "n"\n shell: "wc -l < {input} > n"'
    )
    for records, target in [(2, "n"), (3, "n"), (2, "results/data/mine/records.jsonl"), (2, "n")]:
        project.add_data("mine", records)
        project.run(target)
    assert (project / "n").read_text() == "2\n"


def test_a_rule_can_be_added_to_a_clones_snakefile(tmp_path):
    for folder in ("rules", "config"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    shutil.copy(REPOSITORY / "Snakefile", tmp_path)
    append(tmp_path, 'rule mine:\n input: "results/models/demo/training.json"\n output: "a"\n shell: "cp {input} a"')
    output = bare(Project(tmp_path), "snakemake", "-n", "a")
    assert "rule train_model:" in output and "rule mine:" in output and "rule predict:" not in output


@pytest.mark.parametrize("text", ['configfile: "my.yaml"\n{}', '{}\nconfigfile: "my.yaml"\n'])
def test_an_including_snakefile_gives_the_config(project, text):
    (project / "Snakefile").write_text(text.format((project / "Snakefile").read_text()))
    output = bare(project, "snakemake", "-n")
    assert "convert/mine" in output and "demo" not in output
    assert "convert/mine" in bare(project, "groundflow", "status")


def test_two_modules_have_their_own_configs_and_folders(project):
    modules = {
        "drawn": {
            "screens": {"few": {"count": 1, "seed": 1}},
            "sources": {"few": {"path": "results/screens/few/screens.json", "images": "results/screens/few/images"}},
        },
        "given": {"sources": {"few": {"path": "mine/train.json", "images": "mine/images"}}},
    }
    (project / "Snakefile").write_text(
        "import groundflow\n"
        + "".join(
            f"module {name}:\n snakefile: groundflow.WORKFLOW\n config: {config}\n prefix: 'out/{name}'\n"
            f"use rule * from {name} as {name}_*\n"
            for name, config in modules.items()
        )
        + "rule both:\n input: rules.drawn_data.input, 'out/given/results/data/few/summary.json'\n"
    )
    bare(project, "snakemake", "-c", "2", "both")
    summaries = [project / f"out/{name}/results/data/few/summary.json" for name in modules]
    assert [json.loads(path.read_text())["records"] for path in summaries] == [1, 2]
    assert (project / "out/given/logs/convert/few.log").exists()
    assert not (project / "store").exists() and not (project / "results/jobs").exists()
    assert NOTHING in bare(project, "snakemake", "both")
    assert bare(project, "groundflow", "status").count("write_report  has not run") == 2


def test_a_run_does_not_mention_the_shared_file_system(project):
    (project / "empty.yaml").write_text("sources: {}")
    assert "shared filesystem" not in bare(project, "snakemake", "data", "--configfile", "empty.yaml")


def test_several_config_files_mean_the_same_to_both_programs(project):
    (project / "more.yaml").write_text(
        "x-where: &where {path: mine/train.json, images: mine/images}\n"
        "sources: {no: *where, 1.10: {<<: *where, shards: 2}, mine: {shards: 3}}\n"
    )
    files = ["--configfile", "my.yaml", "more.yaml"]
    for output in (bare(project, "snakemake", "-n", "data", *files), bare(project, "groundflow", "status", *files)):
        assert all(f"verify_images/{job}" in output for job in ("no/0", "1.10/1", "mine/2"))


@pytest.mark.parametrize("command", [("snakemake", "all"), ("groundflow", "status")])
def test_a_mistyped_config_path_is_one_line(project, command):
    lines = bare(project, *command, "--configfile", "my.yaml", "mz.yaml", status=1).splitlines()
    (line,) = [line for line in lines if "profile" not in line]
    assert line.endswith("Cannot read the config mz.yaml: there is no such file.")
