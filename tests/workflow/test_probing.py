import json

import pytest

from groundflow.data.jsonl import read_jsonl
from groundflow.data.predictions import Prediction
from groundflow.data.samples import LabelScore
from tests.project import Project


@pytest.mark.slow
def test_screening_refinement_and_a_refused_reranking(tiny_backbone, tmp_path):
    project, model = Project(tmp_path), str(tiny_backbone("qwen2_vl"))
    project.configure(
        sources={"mine": project.add_data("mine", 6)},
        benchmarks={"few": project.add_benchmark("few", 3)},
        prober={"model": model, "view": [56, 56], "screen_labels": ["mine"]},
    )
    project.run("results/labels/mine")
    scores = [label.score for label in read_jsonl(project / "results/labels/mine/labels.jsonl", LabelScore)]
    experiments = {
        "plain": {"backbone": model, "max_steps": 1, "decoder_channels": 8, "min_label_score": scores[2]},
        "zoomed": {"refine": "plain", "zoom": True, "zoom_size": 64},
        "reranked": {"refine": "plain", "rerank": True},
    }
    project.configure(experiments=experiments)
    run = project.run("results/probe/zoomed/few/metrics.json", "results/eval/zoomed/few/predictions.jsonl")
    assert "screen_labels" not in run.stages
    assert json.loads((project / "results/models/plain/training.json").read_text())["targets"] == 4
    predictions = read_jsonl(project / "results/eval/zoomed/few/predictions.jsonl", Prediction)
    assert [prediction.method.endswith("zoomed") for prediction in predictions] == [True] * 3
    assert json.loads((project / "results/probe/zoomed/few/metrics.json").read_text())["verdicts"] is None
    assert "Re-ranking is refused" in project.run("all").output
    assert (
        "Re-ranking is refused"
        in json.loads((project / "results/eval/reranked/few/metrics.json").read_text())["reason"]
    )
    assert "Re-ranking is refused" in (project / "results/report.html").read_text()
