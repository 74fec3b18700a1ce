import pytest

from groundflow import Predictor
from tests.runs import prepared_run


@pytest.fixture(scope="session")
def model(tiny_backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    return prepared_run(folder, tiny_backbone("qwen3_5"), seeds=range(2), max_steps=1).train()


@pytest.fixture(scope="session")
def predictor(model):
    return Predictor.from_pretrained(model, precision="fp32")
