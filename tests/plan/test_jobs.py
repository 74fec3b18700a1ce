import inspect
import subprocess
import sys
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest
import yaml

from groundflow.cache.record import Origin
from groundflow.cluster.resources import allot, section_for, slurm_resources, threads_for
from groundflow.config.probing import RefinedExperiment
from groundflow.config.training import TrainedExperiment
from groundflow.errors import UserError
from groundflow.plan import version_1
from groundflow.plan.arguments import Call, FeatureKey
from groundflow.plan.defaults import resolved
from groundflow.plan.recipe import Recipe
from groundflow.plan.staleness import Staleness
from tests.project import plan_of

EVERY_KIND = """
screens: {drawn: {count: 2, seed: 1}}
sources:
  one: {path: results/screens/drawn/screens.json, images: results/screens/drawn/images}
  two: {path: two.json, images: shots, shards: 2}
benchmarks: {pro: {path: results/screens/drawn/screens.json, layout: conversations}}
experiments:
  frozen: {backbone: hub/model, freeze: all, min_label_score: 0.1}
  fast: {backbone: hub/model, freeze: vision}
  tuned: {backbone: results/models/fast, sources: [two]}
  released: {checkpoint: hub/checkpoint}
  written: {generator: hub/model}
  reranked: {refine: fast, rerank: true}
  zoomed: {refine: fast, zoom: true}
  wary: {refine: fast, abstain_below: 0.5}
  theirs: {predictions: {pro: clicks.jsonl}}
prober: {model: hub/model}
resources:
  account: lab
  cpu: {partition: short}
  gpu: {partition: big, gpu_type: h100, cores: 8}
  train: {gpus: 4, nodes: 2, cores: 32}
"""


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    (path := tmp_path_factory.mktemp("plan") / "my.yaml").write_text(EVERY_KIND)
    return plan_of(path)


@pytest.fixture
def config(plan):
    return plan.config


@pytest.fixture
def jobs(plan):
    return plan.jobs


def test_every_call_fits_its_function(jobs):
    for job in jobs.values():
        assert set(job.upstream(unkeyed=True)) <= jobs.keys()
        for label, call in job.parts(unkeyed=True):
            if isinstance(call, Call):
                function = attrgetter(call.function)(import_module(call.module))
                inspect.signature(function).bind(**call.arguments, **({} if label else {"out": None}))


def test_a_model_that_stores_no_prefeatures_needs_no_job_for_them_but_can_have_them(plan):
    assert [name for name in plan.jobs if name.endswith("/tuned")] == [
        f"{stage}/tuned" for stage in ("select_records", "train_model", "write_model_card")
    ]
    assert plan.holder_of(Path("results/validation/tuned.json")).name == "validate_prefeatures/tuned"
    assert plan.holder_of(Path("results/prefeatures/tuned/manifest.json")).name == "write_manifest/tuned"


def test_experiments_share_a_download_and_their_vision_features(jobs):
    shared = [name for name in jobs if name.startswith(("fetch_model", "extract_vision"))]
    assert sorted(shared) == ["extract_vision/frozen/0", "fetch_model/hub--checkpoint", "fetch_model/hub--model"]
    assert jobs["write_manifest/fast"].upstream() == ["fetch_model/hub--model", "extract_vision/frozen/0"]


def test_extraction_waits_for_the_length_check_and_is_not_keyed_by_it(jobs):
    job = jobs["extract_vision/frozen/0"]
    assert set(job.upstream(unkeyed=True)) - set(job.upstream()) >= {"select_records/frozen"}


@pytest.mark.parametrize(("name", "waits"), [("zoomed", True), ("wary", True), ("reranked", False)])
def test_a_refinement_waits_for_its_parents_first_look_and_is_not_keyed_by_it(jobs, name, waits):
    job = jobs[f"predict/{name}/pro/0"]
    assert ("predict/fast/pro/0" in job.upstream(unkeyed=True)) == waits
    assert "predict/fast/pro/0" not in job.upstream()


def test_a_sources_name_is_not_in_a_models_key(jobs):
    assert "two" not in [part for _, part in jobs["train_model/tuned"].parts()]


def test_a_model_depends_on_its_own_sources_and_on_the_model_that_it_tunes(jobs):
    assert set(jobs["train_model/tuned"].upstream()) == {
        "train_model/fast",
        "verify_source/two",
        "select_records/tuned",
    }
    assert "validate_prefeatures/fast" in jobs["train_model/fast"].upstream(unkeyed=True)


def test_a_model_cannot_be_its_own_backbone(tmp_path):
    settings = yaml.safe_load(EVERY_KIND)
    settings["experiments"]["fast"]["backbone"] = "results/models/tuned"
    (tmp_path / "my.yaml").write_text(yaml.safe_dump(settings))
    with pytest.raises(UserError, match="its own backbone"):
        assert plan_of(tmp_path / "my.yaml").jobs


@pytest.mark.parametrize(
    ("name", "relink", "expected"),
    [
        ("convert/two", False, ("short", None, None, 1)),
        ("predict/fast/pro/0", False, ("big", "gpu:h100:1", None, 8)),
        ("predict/wary/pro/0", False, ("short", None, None, 1)),
        ("train_model/fast", False, ("big", "gpu:h100:4", 2, 32)),
        ("train_model/fast", True, ("short", None, None, 1)),
    ],
)
def test_a_job_asks_slurm_for_what_it_will_use(config, jobs, name, relink, expected):
    asked = slurm_resources(section_for(jobs[name], config.resources, relink=relink), config.resources)
    threads = threads_for(jobs[name], config.resources, None, relink=relink)
    assert (asked.slurm_partition, asked.gres, asked.nodes, threads) == expected
    assert asked.slurm_account == "lab"


def test_without_slurm_jobs_share_this_machines_gpus(config, jobs):
    assert threads_for(jobs["predict/fast/pro/0"], config.resources, 16, relink=False) == 4
    training = allot(jobs["train_model/fast"], config.resources, 16, relink=False, on_cluster=False)
    assert (training.nodes, training.processes) == (1, 4)


def test_the_default_number_of_views_is_a_setting_like_any_other(tmp_path):
    keyed = [
        resolved(TrainedExperiment(backbone="b", freeze="vision", augment=augment), tmp_path).keyed()
        for augment in ({}, {"views": 3}, {"views": 4})
    ]
    assert keyed[0] == keyed[1] != keyed[2]


def test_planning_imports_nothing_heavy():
    code = "import sys, groundflow.plan.inputs, groundflow.cluster.submission; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "numpy", "pandas", "PIL", "huggingface_hub"} & set(imported)


@pytest.mark.parametrize(
    ("first", "vision", "language"),
    [
        ({"freeze": "none"}, "train_model/first", "train_model/first"),
        ({"freeze": 1}, "fetch_model/hub--model", "train_model/first"),
        ({"freeze": 2}, "fetch_model/hub--model", "fetch_model/hub--model"),
        ({"freeze": "all", "precision": "bf16"}, "train_model/first", "train_model/first"),
    ],
)
def test_training_on_shares_only_the_prefeatures_of_weights_that_stayed_frozen(first, vision, language, tmp_path):
    experiments = {"first": {"backbone": "hub/model"} | first, "on": {"backbone": "results/models/first", "freeze": 2}}
    (tmp_path / "my.yaml").write_text(yaml.safe_dump(yaml.safe_load(EVERY_KIND) | {"experiments": experiments}))
    jobs = plan_of(tmp_path / "my.yaml").jobs
    for stage, owner in (("extract_vision", vision), ("extract_language", language)):
        [key] = [part for _, part in jobs[f"{stage}/on/0"].parts(unkeyed=True) if isinstance(part, FeatureKey)]
        assert key.backbone.folder.job == owner


@pytest.mark.parametrize(("validation_seed", "kept"), [(42, False), (7, True)])
def test_a_split_of_the_first_release_counts_as_made_with_its_runs_seed(validation_seed, kept):
    recipe = Recipe("select_records/x")
    recipe.add("experiment", TrainedExperiment(backbone="x", validation_seed=validation_seed), without=("seed",))
    old = Origin(
        stage="select_records", key="k", job=recipe.job, inputs={}, settings={"experiment.seed": 7}, modules={}
    )
    assert any(recipe.changes(version_1.translated(old, recipe))) != kept


@pytest.mark.parametrize("zoom", [False, True])
def test_the_first_releases_crop_size_counts_only_where_it_zoomed(zoom):
    recipe = Recipe("predict/x/pro/0")
    recipe.add("load.experiment", RefinedExperiment(refine="x", zoom=zoom, abstain_below=0.5))
    settings = recipe.settings | {"load.experiment.zoom_size": 1024}
    old = Origin(stage="predict", key="k", job=recipe.job, inputs={}, settings=settings, modules={})
    assert any(recipe.changes(version_1.translated(old, recipe))) == zoom


def test_a_folder_with_a_training_and_a_test_split_is_refused(tmp_path):
    (data := tmp_path / "hub/data").mkdir(parents=True)
    for name in ("train-00000-of-00001", "latest", "test-00000-of-00001"):
        (data / f"{name}.jsonl").write_text("{}")

    def state(path, job="convert/hub"):
        hub = {"path": str(path), "images": str(data)}
        (tmp_path / "my.yaml").write_text(yaml.safe_dump({"sources": {"hub": hub}, "benchmarks": {"hub": hub}}))
        return Staleness(plan_of(tmp_path / "my.yaml")).state_or_fault(job).why

    assert "test-00000-of-00001.jsonl would be trained on too" in (refusal := state(data.parent))
    for glob in (data / "*train*", data / "*"):
        assert str(glob) in refusal and state(glob) == "has not run"
    assert "train-00000-of-00001.jsonl would be scored too" in (refusal := state(data.parent, "read_benchmark/hub"))
    assert str(data / "*test*") in refusal and state(data / "*test*", "read_benchmark/hub") == "has not run"
    (data / "test-00000-of-00001.jsonl").unlink()
    assert state(data.parent) == "has not run"
