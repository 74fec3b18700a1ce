import json
from dataclasses import replace

import pytest
import torch
from pydantic import ValidationError
from safetensors.torch import load_file

from groundflow import Predictor
from groundflow.backbones.loading import load_backbone
from groundflow.training.loop import TrainingLoop
from tests.runs import colour_screen, prepared_run, tiny_experiment


def mask(folder):
    return Predictor.from_pretrained(folder, precision="fp32").predict(colour_screen(0)[0], "save").mask


def weights(folder):
    return load_backbone(folder, precision="fp32").model.state_dict()


@pytest.mark.parametrize("settings", [{}, {"freeze": "all"}, {"freeze": 2, "objective": "coordinates"}])
def test_a_snapshot_is_the_model_of_its_step(settings, tiny_backbone, tmp_path, monkeypatch):
    settings |= {"max_steps": 5, "learning_rate": 1e-2, "validation_share": 0.1}
    run = prepared_run(tmp_path, tiny_backbone("qwen2_vl"), range(3), **settings)
    scores = iter([[1, 9], [5, 9], [3, 9], [4, 9]] + [[4, 9]] * 3)
    monkeypatch.setattr(TrainingLoop, "validate", lambda _: next(scores))
    last = {"snapshot_steps": 2}
    models = {}
    for name, changes in {"best": last | {"keep_best": True}, "plain": {}, "last": last}.items():
        models[name] = replace(run, experiment=run.experiment.model_copy(update=changes)).train(name)

    assert json.loads((models["best"] / "training.json").read_text())["chosen_step"] == 4
    assert (models["last"] / "model.safetensors").read_bytes() == (models["plain"] / "model.safetensors").read_bytes()
    assert sorted(each.name for each in (models["last"] / "snapshots").iterdir()) == ["step-2", "step-4", "step-5"]
    assert not (models["plain"] / "snapshots").exists() and not list(models["last"].glob("snapshots/*/model*"))
    # The chosen model was merged into the backbone, and a snapshot is worked out from another model.
    for snapshot, whole in [("last/snapshots/step-4", "best"), ("best/snapshots/step-5", "plain")]:
        torch.testing.assert_close(weights(tmp_path / snapshot), weights(models[whole]))
        if run.experiment.objective == "mask":
            assert mask(tmp_path / snapshot) == pytest.approx(mask(models[whole]), abs=1e-4)
    file = "phase1_mask_decoder.safetensors" if run.experiment.freeze == "all" else "model.safetensors"
    best, plain = (load_file(models[name] / file) for name in ("best", "plain"))
    assert not all(best[name].equal(plain[name]) for name in best)


@pytest.mark.parametrize("settings", [{"snapshot_steps": 2}, {"validation_share": 0.1}])
def test_the_best_is_chosen_only_among_snapshots_and_only_by_validation(settings):
    with pytest.raises(ValidationError, match="Set snapshot_steps and validation_share"):
        tiny_experiment("any", keep_best=True, **settings)
