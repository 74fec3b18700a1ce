"""What the settings of training share, and what they redo."""

import json

import pytest

from tests.project import Project

pytestmark = pytest.mark.slow


@pytest.fixture
def project(tmp_path, tiny_backbone):
    project = Project(tmp_path)
    project.configure(sources={"a": project.add_data("a", 8), "b": project.add_data("b", 2)})
    project.tiny = {"backbone": str(tiny_backbone("qwen2_vl")), "freeze": "vision", "decoder_channels": 8}
    return project


def read(project, path):
    return json.loads((project / "results" / path).read_text())


def test_both_objectives_share_their_crops_and_have_their_snapshots_scored(project):
    settings = {"augment": {"views": 1}, "batch_size": 3, "snapshot_steps": 2, "validation_share": 0.1}
    settings |= {"sweep": {"objective": ["mask", "coordinates"]}}
    project.configure(benchmarks={"pro": project.add_benchmark("pro", 2)}, experiments={"x": project.tiny | settings})
    assert "Validation at step 2: Hit@1" in project.run("all").output
    names = ["x.objective-mask", "x.objective-coordinates"]
    assert sum(project.record(f"extract_crops/{name}/0").notes["entries"]["computed"] for name in names) == 9
    for name in names:
        first, last = read(project, f"eval/{name}/pro/snapshots.json")["snapshots"]
        metrics = read(project, f"eval/{name}/pro/metrics.json")
        assert first["step"] == 2
        assert last == {"step": 3} | {key: metrics[key] for key in ("examples", "hits", "hit_at_1", "interval")}
        assert list(project.folder.glob(f"logs/tensorboard/{name}/events*"))
    assert "Hit@1 of the snapshots on pro" in (project / "results/report.html").read_text()


def test_a_weight_or_a_seed_only_trains_and_training_on_reuses_the_features(project):
    project.configure(experiments={"first": project.tiny | {"freeze": 2, "validation_share": 0.1}})
    project.run("train")
    project.configure(sources={"a": {"weight": 3}, "b": {"weight": 3}}, experiments={"first": {"seed": 1}})
    assert project.run("train").computed == {"train_model/first"}
    assert read(project, "models/first/training.json")["records"] == 27

    project.configure(experiments={"second": {"backbone": "results/models/first", "freeze": 2}})
    project.run("results/prefeatures/second")
    for stage in ("extract_vision", "extract_language"):
        assert project.record(f"{stage}/second/0").notes["entries"] == {"computed": 0, "reused": 10}


def test_a_short_run_extracts_what_it_reads_and_a_longer_one_the_rest(project):
    project.configure(experiments={"short": project.tiny | {"max_steps": 1, "batch_size": 2}})
    project.run("train")
    assert project.record("extract_vision/short/0").notes["entries"] == {"computed": 2, "reused": 0}
    project.configure(experiments={"short": {"max_steps": 4}})
    project.run("results/prefeatures/short")
    assert project.record("extract_vision/short/0").notes["entries"] == {"computed": 8, "reused": 2}
    project.configure(experiments={"short": {"max_steps": 40}})
    assert project.run("results/prefeatures/short").stages == {"list_reads"}
