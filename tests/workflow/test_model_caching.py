"""What reruns, in a project that extracts, trains and predicts with a tiny model from a Hub cache of its own."""

import json
import os
import shutil
import signal

import psutil
import pytest

from tests.project import Project, wait_for

pytestmark = pytest.mark.slow

MODEL = "results/models/fast"
OLD, NEW = "7e3e67edbbed1bf9888184d9df282b700a323964", "0c61f2d95ab4470e8a31d7c6b2f9e48a5d103c7b"
# Their keys hold a listing of the images, with times. They hash the files again, and decode none.
CHECKS = {"verify_images", "read_benchmark"}


def publish(hub, folder, commit):
    repository = hub / "models--tiny--qwen"
    shutil.copytree(folder, repository / "snapshots" / commit)
    (repository / "refs").mkdir(exist_ok=True)
    (repository / "refs" / "main").write_text(commit)
    return repository / "snapshots" / commit


@pytest.fixture(scope="module")
def built(tmp_path_factory, tiny_backbone):
    project, hub = Project(tmp_path_factory.mktemp("built")), tmp_path_factory.mktemp("hub")
    publish(hub, tiny_backbone("qwen2_5_vl"), OLD)
    project.environment |= {"HF_HUB_CACHE": str(hub), "HF_HUB_OFFLINE": "1"}
    project.configure(
        sources={"mine": project.add_data("mine", 4)},
        benchmarks={"pro": project.add_benchmark("pro", 2)},
        experiments={"fast": {"backbone": "tiny/qwen", "freeze": "vision", "max_steps": 2, "decoder_channels": 8}},
    )
    project.run("all")
    return project


@pytest.fixture
def project(built, tmp_path):
    project = built.copy(tmp_path / "copy")
    project.environment |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    return project


def change(project, **settings):
    project.configure(experiments={"fast": settings})


def weights(project):
    return project.record("train_model/fast").outputs["phase1_mask_decoder.safetensors"]


def test_each_result_is_a_target_and_has_a_run_record(built):
    targets = [f"data/mine/{name}" for name in ["records.jsonl", "records.jsonl.idx", "rejected.jsonl", "summary.json"]]
    targets += ["prefeatures/fast", "validation/fast.json", "models/fast/", "report.html", "summary.csv"]
    targets += ["eval/fast/pro/predictions.jsonl", "eval/fast/pro/metrics.json"]
    assert "Nothing to be done" in built.run(*(f"results/{target}" for target in targets)).output
    record = json.loads((built / MODEL / "run.json").read_text())
    assert record["models"] == {"backbone": OLD}
    assert record["settings"]["experiment.max_steps"] == 2
    assert record["inputs"]["sources.0.samples"] == built.record("verify_source/mine").outputs["samples.jsonl"]
    assert record["packages"]["torch"]
    assert record["hardware"]["cores"]
    assert record["notes"]["kernels"]


def test_moving_touching_and_settings_that_change_no_result_train_nothing(project):
    for path in [*(project / "mine").rglob("*"), *(project / "pro").rglob("*")]:
        path.touch()
    assert project.run("all").stages == CHECKS

    code = project.own_code()
    with next((code / "report/templates").glob("*.html*")).open("a") as template:
        template.write("\n")
    for module in ["config/training.py", "cache/store.py", "cli/main.py"]:
        with (code / module).open("a") as file:
            file.write("OPTION = 1\n")
    change(project, workers=1)
    project.configure(resources={"train": {"gpus": 2}})
    assert project.stale().keys() == {"write_report", "write_model_card/fast", "list_examples/fast/pro"}

    with (code / "seg2click/loss.py").open("a") as file:
        file.write("CHANGED = 1\n")
    stale = project.stale()
    assert stale["train_model/fast"] == "code changed: seg2click/loss.py"
    assert not [job for job in stale if job.startswith(("convert", "verify", "select", "extract"))]


def test_a_setting_retrains_and_going_back_brings_the_model_back(project):
    first = weights(project)
    change(project, learning_rate=0.01)
    assert "gres=gpu:1" in project.run("--dry-run", "train", "--profile", "slurm", local=False).output
    assert project.run("train").stages - CHECKS == {"list_reads", "train_model"}
    assert weights(project) != first
    change(project, learning_rate=1e-4)
    assert "its result is stored" in project.stale()["train_model/fast"]
    assert "gres" not in project.run("--dry-run", "train", "--profile", "slurm", local=False).output
    # Linking must not so much as import torch.
    (project.own_code().parent / "torch.py").write_text("raise ImportError")
    assert project.run("train").computed == set()
    assert weights(project) == first


def test_only_new_screenshots_are_encoded_and_gc_keeps_shared_features(project):
    project.add_data("mine", 5)
    project.run("results/jobs/extract_vision/fast/0")
    assert project.record("extract_vision/fast/0").notes["entries"] == {"computed": 1, "reused": 4}
    project.groundflow("gc", "--delete")
    assert "intact" in project.groundflow("verify")
    next((project / "store/features").glob("*/*.safetensors")).unlink()
    assert project.stale()["extract_vision/fast/0"] == "some of its shared files are gone or have changed"


def test_a_hub_name_stays_pinned_until_its_revision_is_changed(project, tmp_path, tiny_backbone):
    project.run("train")
    with (publish(tmp_path / "hub", tiny_backbone("qwen2_5_vl"), NEW) / "config.json").open("a") as file:
        file.write("\n")
    assert "Nothing to be done" in project.run("train").output
    change(project, revision=NEW)
    project.run(f"results/jobs/fetch_model/tiny--qwen@{NEW}")
    stale = project.stale()
    assert stale["select_records/fast"] == "input backbone changed"
    assert "train_model/fast" in stale
    assert "verify_source/mine" not in stale


def test_bad_data_stops_the_run_before_any_model_is_loaded(project):
    (project / "pro/images/1.png").unlink()
    change(project, learning_rate=0.01)
    run = project.run("--keep-going", "train", fails=True)
    assert "read_benchmark/pro failed." in run.output
    assert "train_model" not in run.stages


def start_training(project, **settings):
    change(project, **{"max_steps": 100_000, "batch_size": 2, "save_minutes": 0} | settings)
    running = project.start(MODEL)
    wait_for(lambda: running.poll() is not None or saved_state(project))
    assert running.poll() is None, project.terminal.read_text()
    return running


def saved_state(project):
    return list(project.folder.glob("store/train_model/*.partial/.resume/*.safetensors"))


def test_a_dead_rank_ends_the_job_with_its_cause_and_deletes_no_model(project):
    finished = (project / MODEL).resolve()
    project.configure(resources={"train": {"gpus": 2}})
    running = start_training(project)
    processes = psutil.Process(running.pid).children(recursive=True)
    next(each for each in processes if each.environ().get("RANK") == "1").kill()
    output = project.finish(running, fails=True)
    assert "train_model/fast failed. Rank 1 died of SIGKILL." in output
    assert "Log: logs/train_model/fast.log" in output
    assert saved_state(project)
    assert (finished / "phase1_mask_decoder.safetensors").exists()


def test_sigterm_reaches_the_ranks_and_the_next_run_goes_on(project):
    project.configure(resources={"train": {"gpus": 2}})
    change(project, max_steps=60, batch_size=2)
    running = project.start(MODEL)
    wait_for(lambda: "Training:" in project.terminal.read_text())
    assert not saved_state(project)
    os.killpg(running.pid, signal.SIGTERM)
    assert "It was told to stop" in project.finish(running, fails=True)
    assert saved_state(project)
    assert project.stale()["train_model/fast"].startswith("will resume at step ")
    project.configure(resources={"train": {"gpus": 1}})
    project.run(MODEL)
    assert project.record("train_model/fast").attempts == 2
    assert json.loads((project / MODEL / "training.json").read_text())["steps"] == 60
