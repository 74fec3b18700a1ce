import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from groundflow.config.load import load_config
from groundflow.config.root import Config
from groundflow.config.sweeps import expand_sweeps
from groundflow.errors import UserError

DATA = """
sources: {a: {path: a.json, images: shots}, b: {path: b.json, images: shots}}
benchmarks: {v1.5: {path: pro, layout: screenspot-pro}}
"""


@pytest.fixture
def load(tmp_path):
    def load(experiments):
        (tmp_path / "my.yaml").write_text(f"{DATA}experiments: {{{experiments}}}", encoding="utf-8")
        return load_config(tmp_path / "my.yaml")

    return load


def test_a_sweep_is_every_combination_and_its_refinement_covers_every_run(load):
    config = load(
        "z: {refine: abl, zoom: true, sweep: {zoom_size: [400]}},"
        "abl: {backbone: m, epochs: 3, seed: 9, sweep: {seed: [1, 2], learning_rate: [1e-4, 0.5]}}"
    )
    rates = ("learning_rate-0.0001", "learning_rate-0.5")
    assert set(config.experiments) == {
        name
        for rate in rates
        for seed in (1, 2)
        for name in (f"abl.{rate}.seed-{seed}", f"z.{rate}.zoom_size-400.seed-{seed}")
    }
    run = config.experiments["abl.learning_rate-0.0001.seed-2"]
    assert (run.learning_rate, run.seed, run.epochs) == (1e-4, 2, 3)
    refined = "z.learning_rate-0.5.zoom_size-400.seed-1"
    assert config.experiments[refined].refine == "abl.learning_rate-0.5.seed-1"
    assert config.sweep_runs[refined].group == "z.learning_rate-0.5.zoom_size-400"
    assert Config.model_validate(config.model_dump(mode="json", exclude_unset=True)) == config


@pytest.mark.parametrize(
    ("experiment", "names"),
    [
        ("sweep: {backbone: [Qwen/Qwen3.5-2B, m]}", ["backbone-Qwen--Qwen3.5-2B", "backbone-m"]),
        ("backbone: m, sweep: {sources: [[a], [a, b], null]}", ["sources-a", "sources-a+b", "sources-null"]),
        ("backbone: m, sweep: {freeze: [none, 4]}", ["freeze-none", "freeze-4"]),
        ("generator: m, sweep: {guidance.scale: [1, 1.5]}", ["guidance.scale-1", "guidance.scale-1.5"]),
        ("generator: m, sweep: {guidance: {scale: [1.0]}}", ["guidance.scale-1"]),
        ("generator: m, sweep: {sampling: [null, {top_p: 0.9}]}", ["sampling-null", "sampling-top_p-0.9"]),
        ("sweep: {predictions.v1.5: [x.jsonl]}", ["predictions.v1.5-x.jsonl"]),
    ],
)
def test_any_setting_of_any_kind_can_be_swept(load, experiment, names):
    assert list(load(f"e: {{{experiment}}}").experiments) == [f"e.{name}" for name in names]


def test_a_nested_setting_keeps_its_neighbours_and_an_anchor_is_left_alone(load):
    config = load("g: &g {generator: m, sampling: {top_p: 0.5}}, e: {<<: *g, sweep: {sampling.seed: [1, 2]}}")
    assert [(each.sampling.top_p, each.sampling.seed) for each in config.experiments.values()] == [
        (0.5, 42),
        (0.5, 1),
        (0.5, 2),
    ]
    assert {run.group for run in config.sweep_runs.values()} == {"e"}


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.text(max_size=150), min_size=2, max_size=4, unique=True), st.sampled_from(["e", "e" * 95]))
def test_any_text_gives_a_valid_name_that_other_values_and_their_order_do_not_change(texts, name):
    def names(sweep):
        config = Config.model_validate(expand_sweeps({"experiments": {name: {"sweep": sweep}}}))
        return {each.system_prompt: run for run, each in config.experiments.items()}

    everything = names({"checkpoint": ["m"], "system_prompt": texts})
    assert len(everything) == len(texts)
    assert names({"system_prompt": texts[:0:-1], "checkpoint": ["m"]}).items() < everything.items()


@pytest.mark.parametrize(
    ("experiments", "message"),
    [
        ("e: {backbone: m, swep: {seed: [1]}}", "e.swep: unknown key. Did you mean `sweep`?"),
        ("e: {backbone: m, sweep: {sed: [1, 2]}}", "experiments.e.sweep.sed: unknown key. Did you mean `seed`?"),
        ("e: {backbone: m, epochs: 0, sweep: {seed: [1, 2]}}", "experiments.e.epochs: Input should be greater"),
        ("e: {backbone: m, sweep: {sources: [a, b]}}", "experiments.e.sweep.sources: Input should be a valid list"),
        ("e: {backbone: m, sweep: [seed]}", "must give each setting a list"),
        ("e: {backbone: m, sweep: {seed: 3}}", "e.sweep.seed must be a list"),
        ("e: {backbone: m, sweep: {seed: []}}", "e.sweep.seed must be a list"),
        ("e: {backbone: m, sweep: {learning_rate: [1e-4, 0.0001]}}", "the same value twice"),
        ("e: {generator: m, sweep: {guidance.scale: [1], guidance: {scale: [2]}}}", "`guidance.scale` twice"),
        ("e: {backbone: m, sweep: {seed: [1]}}, e.seed-1: {backbone: m}", "Two experiments are named `e.seed-1`"),
        ("e: {backbone: m, sweep: {seed: [1]}}, f: {backbone: results/models/e/}", "such as results/models/e.seed-1"),
        (
            f"e: {{backbone: m, sweep: { {key: [*range(50)] for key in 'abcdef'} }}}",
            "1,000 runs",
        ),
    ],
    ids=lambda text: text[:40],
)
def test_a_fault_is_named_once_and_where_it_was_written(load, experiments, message):
    with pytest.raises(UserError) as raised:
        load(experiments)
    assert str(raised.value).count(message) == 1
