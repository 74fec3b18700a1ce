import html
import re

import pytest

from tests.project import Project
from tests.report.written import read_csv

PREPARATION = {"select_records", "extract_vision", "extract_language", "validate_prefeatures"}


@pytest.mark.slow
def test_a_sweeps_runs_share_their_preparation_and_a_new_value_trains_only_the_new_run(tiny_backbone, tmp_path):
    project = Project(tmp_path)
    base = {"backbone": str(tiny_backbone("qwen2_vl")), "freeze": "all", "max_steps": 1, "decoder_channels": 8}
    project.configure(
        sources={"mine": project.add_data("mine", 6)},
        benchmarks={"few": project.add_benchmark("few", 3)},
        experiments={"abl": base | {"validation_share": 0.3, "sweep": {"seed": [2]}}},
    )
    assert project.run("results/models/abl.seed-2").stages >= PREPARATION
    model = (project / "results/models/abl.seed-2").resolve()

    project.configure(experiments={"abl": {"sweep": {"seed": [1, 2]}}})
    added = project.run("results/groups.csv", "results/table.tex")
    assert not added.stages & PREPARATION
    assert {job for job in added.computed if job.startswith("train_model/")} == {"train_model/abl.seed-1"}
    assert (project / "results/models/abl.seed-2").resolve() == model
    groups = read_csv(project / "results/groups.csv")
    assert [(row["group"], row["runs"]) for row in groups] == [("abl", "2")]
    assert len(read_csv(project / "results/eval/abl.seed-1/few/examples.csv")) == 3

    page = (project / "results/report.html").read_text(encoding="utf-8")
    (project / "my.yaml").write_text(html.unescape(re.search('id="settings">(.*?)</pre>', page, re.S)[1]))
    assert project.run("all").stages <= {"write_report"}
    assert read_csv(project / "results/groups.csv") == groups
