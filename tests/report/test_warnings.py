"""Why a model misses, and what the first screen and the terminal warn of."""

import json
from dataclasses import replace

import pytest

from groundflow.data.predictions import Prediction
from groundflow.report.examples import write_examples
from groundflow.report.inputs import Evaluation
from tests.evaluated import configure, evaluate, write_benchmark
from tests.report.written import Page, read_csv

INSTRUCTIONS = ["=1+1", '设置, "now"\nplease']


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    return write_benchmark(tmp_path_factory.mktemp("benchmark"), 20, 5, instructions=INSTRUCTIONS)


def test_a_collapsed_model_is_called_that_on_the_first_screen_and_the_terminal(benchmark, tmp_path):
    experiments = {
        "good": lambda n: n % 5 > 0,
        "empty": lambda n: Prediction(f"e{n}", 30 * n, 0, 0.1, "weighted centroid"),
        "stuck": lambda n: Prediction(f"e{n}", 1, 1),
    }
    shown = Page(evaluate(tmp_path, benchmark, experiments), tmp_path)
    assert shown.warnings == [
        "empty has collapsed on bench: nearly every mask is empty.",
        "stuck has collapsed on bench: nearly every instruction gets the same click.",
        "empty and stuck are no better than chance on bench: a random click could do as well.",
    ]
    assert shown.terminal.endswith("".join(f"Warning: {warning}\n" for warning in shown.warnings))
    assert "near the target on another element empty mask elsewhere" in shown.text
    assert "empty collapsed 20 0 0 20 0" in shown.text


def test_a_refused_experiment_has_a_reason_and_no_score(benchmark, tmp_path):
    config = configure(model={"checkpoint": "m"}, reranked={"refine": "model", "zoom": True})
    results = evaluate(tmp_path, benchmark, {"model": bool}, config=config)
    (refusal := tmp_path / "refused.json").write_text(json.dumps({"reason": "The <prober> failed\nits audit."}))
    evaluations = [
        replace(results.evaluations[0], refused=tmp_path / "absent"),
        Evaluation("reranked", "bench", tmp_path / "absent", tmp_path / "absent", tmp_path / "absent", refused=refusal),
    ]
    shown = Page(replace(results, evaluations=evaluations), tmp_path)
    assert shown.warnings == ["reranked was refused on bench: The <prober> failed its audit."]
    assert [(row["experiment"], row["hit_at_1"]) for row in shown.rows] == [("model", "0.95"), ("reranked", "")]
    assert [row["group"] for row in shown.groups] == shown.galleries[0]["experiments"] == ["model"]
    assert "reranked" not in shown.latex


def test_leakage_and_missing_predictions_are_warned_of(benchmark, tmp_path):
    results = evaluate(tmp_path, benchmark, {"model": bool})
    path = results.evaluations[0].scores / "metrics.json"
    clean = {"examples": 16, "hits": 8, "hit_at_1": 0.5, "interval": [0.2, 0.8]}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"leaked": 4, "without_leaked": clean, "missing": 1}))
    assert Page(results, tmp_path).warnings == [
        "4 of the 20 examples in bench leaked: their screenshots are also in the training data. "
        "Without them: model 50.0%.",
        "model has no prediction for 1 of the 20 examples in bench. Those count as missed.",
    ]


def test_examples_csv_has_each_examples_target_click_and_outcome(benchmark, tmp_path):
    results = evaluate(tmp_path, benchmark, {"model": lambda n: n != 1 or Prediction("e1", None, None)})
    (files,) = results.evaluations
    write_examples(tmp_path / "read/examples.jsonl", files.predictions, files.scores / "outcomes.jsonl", tmp_path)
    first, second, *others = read_csv(tmp_path / "examples.csv")
    x0, _, x1, _ = json.loads(first["target"])
    assert (first["image"], first["instruction"], first["outcome"], first["miss"]) == ("0.jpg", "'=1+1", "hit", "")
    assert (float(first["target_x0"]), float(first["click_x"])) == (x0, (x0 + x1) / 2)
    assert [second[key] for key in ("instruction", "click_x", "miss")] == [INSTRUCTIONS[1], "", "no click"]
    assert len(others) == 18
