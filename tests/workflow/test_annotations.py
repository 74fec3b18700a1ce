"""Annotations as people have them, through Snakemake."""

import csv
import json

import pyarrow.parquet
import pytest
import yaml

from groundflow.errors import UserError
from groundflow.plan.arguments import Call
from tests.data.helpers import load
from tests.project import Project, draw_screen, plan_of, record

RULE = """
import groundflow

include: groundflow.WORKFLOW

rule download:
    output: "data/part-0.parquet"
    shell: "cp hub.parquet {output}"
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.slow
def test_parquet_that_a_rule_makes_is_split_and_its_holdout_scored(project):
    rows = []
    for number in range(12):
        draw_screen(project / "shot.png", number)
        image = {"bytes": (project / "shot.png").read_bytes(), "path": "shot.png"}
        rows.append({"screenshot": image, "task": "open", "bbox": [20, 14, 40, 28]})
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), project / "hub.parquet")
    (project / "Snakefile").write_text(RULE)
    project.workflow = project.folder
    hub = {"path": "data/*.parquet", "fields": {"image": "screenshot", "instruction": "task"}, "boxes": "xyxy-pixels"}
    project.configure(sources={"hub": hub | {"holdout": 0.4}}, benchmarks={"held": {"source": "hub"}})
    project.run("data")
    summary, held = load(project / "results/data/hub/summary.json"), project / "results/jobs/read_benchmark/held"
    assert 0 < summary["held_out"] == len(load(held / "questions.jsonl")) == 12 - summary["sampled"]
    assert load(project / "results/jobs/find_leaks/held/hub/leaks.json")["matches"] == []

    details = [{"id": one["id"], "pred": [30, 20]} for one in load(held / "questions.jsonl")]
    (project / "log.json").write_text(json.dumps({"details": details}))
    project.configure(experiments={"theirs": {"predictions": {"held": "log.json"}}})
    assert not project.run("all").stages & {"convert", "verify_images", "verify_source"}
    (row,) = csv.DictReader((project / "results/summary.csv").read_text("utf-8-sig").splitlines())
    assert (float(row["hit_at_1"]), row["leaked"]) == (1, "unknown")


@pytest.mark.slow
def test_images_that_records_name_in_full_can_move_beside_a_looping_link(project):
    source = project.add_data("one", 3)
    (project / "one/images/loop.png").symlink_to("loop.png")
    (project / source["path"]).write_text(
        json.dumps([record(f"{project.folder}/one/images/{n}.png") for n in range(3)])
    )
    project.configure(sources={"one": source})
    project.run("data")
    samples = (project / "results/jobs/verify_source/one/samples.jsonl").read_bytes()
    (project / "one/images").rename(project / "moved")
    project.configure(sources={"one": {"images": "moved", "max_rejected": 0.1}})
    assert "verify_source" in project.run("data").stages
    assert (project / "results/jobs/verify_source/one/samples.jsonl").read_bytes() == samples


def planned(folder, **sections):
    sources = {name: {"path": f"{name}.json"} for name in "abc"}
    (folder / "my.yaml").write_text(yaml.safe_dump({"sources": sources, "benchmarks": {"x": {"path": "x"}}} | sections))
    return plan_of(folder / "my.yaml")


def test_leakage_follows_a_models_lineage(tmp_path):
    experiments = {
        "parent": {"backbone": "org/base", "sources": ["a"]},
        "child": {"backbone": "results/models/parent", "sources": ["b"]},
        "again": {"checkpoint": "results/models/child"},
        "zoomed": {"refine": "again", "zoom": True},
        "foreign": {"checkpoint": "org/theirs"},
    }
    plan = planned(tmp_path, experiments=experiments)
    arguments = {name: plan.job(f"score/{name}/x").call.arguments for name in experiments}
    found = {name: ("".join(each["leaks"]), isinstance(each["known_data"], Call)) for name, each in arguments.items()}
    assert found == {"parent": ("a", True), "foreign": ("abc", False)} | dict.fromkeys(
        ["child", "again", "zoomed"], ("ab", True)
    )


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"experiments": {"e": {"backbone": "org/base", "sources": ["a", "a"]}}}, "`a` twice.*`weight`"),
        ({"benchmarks": {"x": {"source": "a"}}}, "give `a` a `holdout`"),
        ({"benchmarks": {"x": {"source": "a", "boxes": "xyxy-1000"}}}, "remove `boxes`"),
        ({"benchmarks": {"x": {"path": "x", "fields": {"bbox": "b"}}}}, "Did you mean `box`"),
        ({"experiments": {"e": {"predictions": {"x": {"path": "p", "coordinate": "pixels"}}}}}, "mean `coordinates`"),
        ({"experiments": {"e": {"predictions": {"x": {"path": "p", "fields": {"pont": "a"}}}}}}, "mean `point`"),
    ],
    ids=range(6),
)
def test_a_setting_that_would_do_nothing_is_refused(tmp_path, sections, message):
    with pytest.raises(UserError, match=message):
        planned(tmp_path, **sections)
