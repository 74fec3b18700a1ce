import codecs
from pathlib import Path

import pytest

from groundflow.config.load import load_config
from groundflow.config.root import Config
from groundflow.errors import UserError

SOURCE = "sources: {mine: {path: a.json, images: shots}}\n"


@pytest.fixture
def load(tmp_path):
    def load(text, **overrides):
        (tmp_path / "my.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(tmp_path / "my.yaml", overrides=overrides)

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("experiment: {}", "experiment: unknown key. Did you mean `experiments`?"),
        (SOURCE + "experiments: {a: {backbone: m, max_step: 1}}", "a.max_step: unknown key. Did you mean `max_steps`?"),
        ("experiments: {checkpoint: {generator: m, guidance: {scal: 2}}}", "Did you mean `scale`?"),
        ("prober: {model: m, veiw: [64, 64]}", "Did you mean `view`?"),
        ("resources: {train: {gpu: 2}}", "Did you mean `gpus`?"),
        ("experiments: {a: {backbon: m}}", "Did you mean `backbone`?"),
        ("experiments: {a: {backbone: m, checkpoint: n}}", "exactly one of the keys"),
        ("experiments: {a: }", "exactly one of the keys"),
        ("sources:\n  a: {path: a, images: b}\n  a: {path: c, images: d}", "`a` is given twice"),
        ("sources: {../up: {path: a, images: b}}", "a name is used as a folder"),
        ("sources: {a: train.json}", "sources.a: expected `key: value` settings"),
        ("sources: [", "Cannot read the config"),
        ("- a list", "must hold sections"),
        ("experiments: {a: {backbone: m}}", "nothing to train on"),
        (SOURCE + "experiments: {a: {backbone: m, sources: [mien]}}", "no source named `mien`. Did you mean `mine`?"),
        (SOURCE + "experiments: {a: {backbone: m, min_label_score: 0.5}}", "needs a `prober`"),
        (SOURCE + "experiments: {a: {backbone: m}}\nresources: {train: {gpus: 8, nodes: 5}}", "8 of its 40 GPUs"),
        ("experiments: {a: {refine: a, zoom: true}}", "must name an experiment with"),
        ("experiments: {a: {checkpoint: m}, b: {refine: a, rerank: true}}", "needs a `prober`"),
        ("prober: {model: m}\nexperiments: {a: {generator: m}, b: {refine: a, rerank: true}}", "has no mask"),
        ("experiments: {a: {predictions: {pro: clicks.jsonl}}}", "no benchmark named `pro`"),
    ],
)
def test_a_fault_is_named_with_its_cure(load, text, message):
    with pytest.raises(UserError) as raised:
        load(text)
    assert message in str(raised.value)


def test_a_file_as_an_editor_saves_it_is_the_same_config(load):
    text = "sources:\n  données: {path: a.json, images: shots}\n\nbenchmarks:\n"
    assert load(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()) == load(text)


def test_names_that_yaml_would_take_for_numbers_or_booleans_stay_names(load):
    assert list(load("experiments: {2024: &a {checkpoint: m}, no: {<<: *a}}").experiments) == ["2024", "no"]


def test_overrides_add_to_the_file(load):
    config = load(SOURCE + "experiments: {a: {backbone: m, epochs: 3}}", experiments={"a": {"learning_rate": "1e-3"}})
    assert (config.experiments["a"].epochs, config.experiments["a"].learning_rate) == (3, 0.001)


def test_a_data_config_adds_its_sources(load, tmp_path):
    (tmp_path / "data.yaml").write_text("datasets: [{json_path: theirs.json, images_folder: shots}]")
    source = load(f"data_config: {tmp_path}/data.yaml\nsources: {{theirs: {{expected_records: 3}}}}").sources["theirs"]
    assert (source.path, source.expected_records) == (tmp_path / "theirs.json", 3)


def test_training_takes_from_gpu_what_it_leaves_out(load):
    training = load(
        "resources: {gpu: {partition: 7, gpu_type: h100, minutes: 60}, train: {gpus: 8}}"
    ).resources.training
    assert (training.partition, training.gpu_type, training.minutes, training.gpus) == ("7", "h100", 60, 8)


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("config/**/*.yaml")), ids=lambda path: path.name)
def test_a_shipped_config_reaches_its_jobs_as_it_was_written(path):
    supplied = {"experiments": {"paper": {"system_prompt": "Point."}}} if path.name == "paper.yaml" else {}
    if supplied:
        with pytest.raises(UserError, match="grounding_system_message"):
            load_config(path)
    config = load_config(path, overrides=supplied)
    assert Config.model_validate(config.model_dump(mode="json", exclude_unset=True)) == config
