import json
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from groundflow.errors import Interrupted, UserError
from groundflow.training import logs
from groundflow.training.loop import TrainingLoop
from tests.runs import prepared_run

BOARDS = Path("logs/tensorboard")


def stop_after_a_step(run, label):
    loop = TrainingLoop(run.loader(), run.folder("model"), BOARDS / label)
    loop.stop_requested.set()
    with pytest.raises(Interrupted):
        loop.run()


def logged_steps(label):
    return [event.step for event in EventAccumulator(str(BOARDS / label)).Reload().Scalars("train/loss")]


def test_tensorboard_has_a_run_by_its_name_while_it_lasts(tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = prepared_run(tmp_path, tiny_backbone("qwen2_vl"), freeze="all", max_steps=3)
    stop_after_a_step(run, "first")
    assert logged_steps("first") == [1]
    run.train(board=BOARDS / "renamed")
    assert logged_steps("renamed") == [1, 2, 3]


def test_mlflow_gets_one_run_through_a_resume(tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    import mlflow

    settings = {"freeze": "all", "max_steps": 3, "validation_share": 0.2, "report_to": "mlflow"}
    run = prepared_run(tmp_path, tiny_backbone("qwen2_vl"), **settings)
    stop_after_a_step(run, "mine")
    summary = json.loads((run.train(board=BOARDS / "mine") / "training.json").read_text())
    [tracked] = mlflow.search_runs(experiment_names=["groundflow"], output_format="list")
    assert (tracked.info.run_name, tracked.data.params["max_steps"]) == ("mine", "3")
    for metric, key in (("train/loss", "loss"), ("eval/hit_at_1", "validation")):
        history = mlflow.MlflowClient().get_metric_history(tracked.info.run_id, metric)
        assert [[each.step, each.value] for each in history] == summary[key]


def test_a_tracker_that_is_not_installed_is_named(tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "find_spec", lambda name: None)
    with pytest.raises(UserError, match="pip install wandb"):
        prepared_run(tmp_path, tiny_backbone("qwen2_vl"), range(1), report_to=["wandb"]).train()
