import json
import math
import shutil

import pytest
import torch
from transformers import AutoConfig, AutoModelForImageTextToText

from groundflow import Predictor
from tests.runs import colour_screen, prepared_run
from tests.true_size import SHAPES, save_true_size, true_config


def shapes(config):
    with torch.device("meta"):
        return {name: each.shape for name, each in AutoModelForImageTextToText.from_config(config).named_parameters()}


@pytest.mark.parametrize("name", SHAPES)
def test_the_shapes_are_the_published_ones(name, shared_data):
    [published] = (shared_data / "backbone-shapes").glob(f"{name}*.json")
    assert shapes(true_config(name)) == shapes(AutoConfig.from_pretrained(published))


@pytest.mark.slow
@pytest.mark.parametrize("name", SHAPES if torch.cuda.is_available() else ["Qwen3.5-0.8B"])
def test_a_step_and_a_prediction_at_true_size(name, tmp_path):
    backbone = save_true_size(name, tmp_path / name)
    model = prepared_run(tmp_path, backbone, range(1), precision="auto", lora_rank=16, compile=False).train()
    [(_, loss)] = json.loads((model / "training.json").read_text())["loss"]
    assert math.isfinite(loss) and loss > 0
    image, boxes = colour_screen(0)
    for click in Predictor.from_pretrained(model).predict_batch(image, list(boxes)):
        assert 0 <= click.x <= image.width and 0 <= click.y <= image.height
    shutil.rmtree(tmp_path)
