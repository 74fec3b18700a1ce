"""Runs docs/recipes.md in one project, with a tiny model. test_upgrade.py runs its last recipe."""

import html
import json
import re
import shutil

import pyarrow.parquet
import pytest
import yaml

from groundflow.cache.record import read_record
from groundflow.cli.docs import sections
from groundflow.cli.main import main
from tests.data.helpers import load
from tests.manual import RECIPES, recipe
from tests.project import Project, draw_screen
from tests.recipes import follow, start
from tests.report.written import read_csv

PREPARATION = {"select_records", "extract_vision", "validate_prefeatures"}
SCREENS = 24
FIRST = "abl.lora_rank-8"


def a_hub_dataset(project):
    rows = []
    for number in range(SCREENS):
        draw_screen(project / "screenshot.png", number)
        image = {"bytes": (project / "screenshot.png").read_bytes(), "path": f"{number}.png"}
        rows.append({"screenshot": image, "task": "open settings", "bbox": [20, 14, 40, 28]})
    (project / "hub/data").mkdir(parents=True)
    for split, some in {"train": rows, "test": rows[:2]}.items():
        table = pyarrow.Table.from_pylist(some)
        pyarrow.parquet.write_table(table, project / f"hub/data/{split}-00000-of-00001.parquet")
    follow(project, "a-hub-dataset", slice(1, None))  # All but the download.
    assert load(project / "results/data/hub/summary.json")["sampled"] == SCREENS


def a_split(project):
    follow(project, "a-split")
    summary, held = load(project / "results/data/hub/summary.json"), project / "results/jobs/read_benchmark/held"
    assert 0 < summary["held_out"] == len(load(held / "questions.jsonl")) == SCREENS - summary["sampled"]


def a_sweep_and_its_table(project):
    # One of its runs first, to see that adding a value trains only the new run.
    follow(project, "a-sweep-and-its-table", slice(1))
    project.configure(experiments={"abl": {"sweep": {"lora_rank": [8]}, "decoder_channels": 8}})
    assert project.run(f"results/models/{FIRST}").stages >= PREPARATION
    before = project.entries()

    output = follow(project, "a-sweep-and-its-table")
    added = {read_record(entry).job for entry in project.entries() - before}
    assert not {job.partition("/")[0] for job in added} & PREPARATION
    assert {job for job in added if job.startswith("train_model/")} == {"train_model/abl.lora_rank-32"}
    assert "\\begin{tabular}" in output
    groups = read_csv(project / "results/groups.csv")
    assert {row["lora_rank"] for row in groups} == {"8", "32"}

    # The settings that the report shows give the same results.
    page, mine = (project / "results/report.html").read_text(encoding="utf-8"), (project / "my.yaml").read_text()
    (project / "my.yaml").write_text(html.unescape(re.search('id="settings">(.*?)</pre>', page, re.S)[1]))
    assert project.run("all").stages <= {"write_report"}
    assert read_csv(project / "results/groups.csv") == groups
    (project / "my.yaml").write_text(mine)


def training_on(project):
    follow(project, "training-on")
    assert project.record("train_model/more").models != project.record(f"train_model/{FIRST}").models
    assert project.record("extract_vision/more/0").notes["entries"]["computed"] == 0


def a_rule_of_your_own(project):
    follow(project, "a-rule-of-your-own")
    metrics = load(project / f"results/eval/{FIRST}/held/metrics.json")
    assert len(read_csv(project / f"misses/{FIRST}.csv")) == metrics["examples"] - metrics["hits"] > 0


def serving_and_scoring(project):
    (_, serve), _ = recipe("serving-your-model")
    with start(project, f"exec {serve.replace('--port 8000', '--port 0')}") as server:
        try:
            port = next(line for line in server.stdout if line.startswith("Serving")).rpartition(":")[2].strip()
            (click,) = json.loads(follow(project, "serving-your-model", slice(1, None), port))["clicks"]
            assert click.keys() == {"x", "y", "confidence"}
            assert "served on held: Hit@1" in follow(project, "scoring-a-served-model", port=port)
        finally:
            server.terminate()
    local, served = (load(project / f"results/eval/{name}/held/predictions.jsonl") for name in (FIRST, "served"))
    for one, other in zip(local, served, strict=True):
        assert (other["x"], other["y"]) == pytest.approx((one["x"], one["y"]), abs=1)


STEPS = [a_hub_dataset, a_split, a_sweep_and_its_table, training_on, a_rule_of_your_own, serving_and_scoring]


@pytest.mark.slow
def test_the_recipes_build_one_project(tiny_backbone, tmp_path):
    project = Project(tmp_path)
    project.workflow = tmp_path
    main(["init", str(tmp_path)])
    # A folder of that name is used in place of the Hub's model.
    backbone = yaml.safe_load(recipe("a-sweep-and-its-table")[0][1])["experiments"]["abl"]["backbone"]
    shutil.copytree(tiny_backbone("qwen3_5"), project / backbone)
    for step in STEPS:
        step(project)


def test_no_recipe_is_left_out():
    by_name = {step.__name__.replace("_", "-") for step in STEPS[:-1]}
    assert sections(RECIPES).keys() - by_name == {
        "recipes",
        "serving-your-model",
        "scoring-a-served-model",
        "upgrading",
    }
