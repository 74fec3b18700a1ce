from functools import cache

import pytest

from groundflow.backbones.florence2 import Florence2
from groundflow.backbones.loading import load_backbone
from groundflow.config.generation import GeneratorExperiment
from groundflow.generation.load import box_generator, point_generator
from tests.florence import TINY, random_florence


@pytest.fixture(scope="session")
def florence_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("florence2")
    for part in random_florence(TINY):
        part.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def make_generator(tiny_backbone, florence_folder):
    """`make_generator(family, **settings)`, on weights that are loaded once."""

    @cache
    def load(family):
        if family == "florence2":
            return Florence2.load(florence_folder, precision="fp32", compile=False)
        return load_backbone(tiny_backbone(family), max_pixels=2 * 128 * 128, precision="fp32")

    def make(family, **settings):
        experiment = GeneratorExperiment(generator=family, **{"max_phrase_tokens": 4} | settings)
        return (box_generator if family == "florence2" else point_generator)(load(family), experiment)

    return make
