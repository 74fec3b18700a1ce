import json
import re
import shutil
from importlib.util import find_spec

import pytest

from groundflow.cli.main import main
from tests.project import Project, record


@pytest.fixture
def project(tmp_path, tiny_backbone):
    project = Project(tmp_path)
    shutil.copytree(tiny_backbone("qwen2_5_vl"), project / "tiny")
    project.configure(
        sources={"mine": project.add_data("mine", 3)},
        benchmarks={"held": project.add_benchmark("held", 2)},
        experiments={"fast": {"backbone": "tiny", "freeze": "vision"}},
    )
    return project


def doctor(project, capsys, *options):
    """The exit status, and what is said of each subject that has a fault."""
    status = main(["doctor", "--directory", str(project.folder), "--configfile", str(project / "my.yaml"), *options])
    output = capsys.readouterr().out
    faults = dict(line[7:].split(": ", 1) for line in output.splitlines() if line.startswith("FAULT"))
    assert status == bool(faults)
    return faults, output


def test_a_sound_project_has_no_faults_and_is_left_as_it_was(project, capsys):
    before = set(project.folder.rglob("*"))
    faults, output = doctor(project, capsys)
    assert not faults
    assert "its 3 records" in output and "qwen2_5_vl" in output and "prefeatures take" in output
    assert set(project.folder.rglob("*")) == before


def test_every_fault_is_named_in_one_run(project, capsys):
    mine = {"path": "mine/train.json", "images": "mine/images"}
    shutil.copytree(project / "tiny", project / "cut")
    with (project / "cut/model.safetensors").open("r+b") as weights:
        weights.truncate(100_000)
    project.configure(
        sources={
            "lost": mine | {"path": "gone.json"},
            "astray": mine | {"images": "held"},
            "scaled": mine | {"boxes": "xyxy-1000"},
        },
        benchmarks={"held": {"images": "nowhere"}},
        experiments={
            "cut": {"backbone": "cut"},
            "absent": {"backbone": "./no/such/model"},
            "deep": {"backbone": "tiny", "freeze": 99},
            "plain": {"checkpoint": "tiny"},
            "theirs": {"predictions": {"held": "clicks.jsonl"}},
        },
    )
    expected = {
        "source lost": "no file gone.json",
        "source astray": "held. Set `images`",
        "source scaled": "would fit: xyxy-unit",
        "benchmark held": "no folder nowhere",
        "experiment cut": "model.safetensors is missing or damaged",
        "experiment absent": "no model folder",
        "experiment deep": "freeze",
        "experiment plain": "name it as `backbone`",
        "experiment theirs": "no file clicks.jsonl",
    }
    faults, _ = doctor(project, capsys)
    assert faults.keys() == expected.keys()
    assert all(expected[subject] in message for subject, message in faults.items()), faults


def test_it_reads_boxes_and_clicks_as_the_run_will(project, capsys):
    (project / "clicks.csv").write_text("id,x,y\ntrain_0,0.3,0.3\ntrain_1,0.3,0.3\n")
    project.configure(
        benchmarks={"scaled": {"path": "held/train.json", "boxes": "xyxy-pixels"}},
        experiments={"theirs": {"predictions": {"held": "clicks.csv"}}},
    )
    faults, _ = doctor(project, capsys)
    assert "Set `boxes: xyxy-unit`" in faults.pop("benchmark scaled")
    assert "coordinates: fractions" in faults.pop("experiment theirs")
    assert not faults


def test_a_source_that_the_run_will_refuse_is_a_fault(project, capsys):
    def write(name, count, is_bad):
        rows = [record("gone.png" if is_bad(number) else "0.png") for number in range(count)]
        (project / f"mine/{name}.json").write_text(json.dumps(rows))
        return f"mine/{name}.json"

    paths = {
        "third": write("third", 3000, lambda number: number % 3 == 0),
        "unlucky": write("unlucky", 3000, lambda number: number < 5),
        "uneven": [write("small", 20, lambda number: True), write("large", 3000, lambda number: False)],
    }
    project.configure(sources={name: {"path": path} for name, path in paths.items()})
    faults, output = doctor(project, capsys)
    assert list(faults) == ["source third"]
    assert "missing image (67)" in faults["source third"] and "raise `max_rejected` from 0.01" in output


def test_prefeatures_that_outgrow_the_disk_are_foreseen(project, capsys):
    project.configure(sources={"mine": project.add_data("mine", 200) | {"expected_records": 10**13}})
    assert "set `prefeatures: false`" in doctor(project, capsys)[1]


def test_stored_attention_maps_count_towards_the_disk(project, capsys):
    project.configure(sources={"mine": project.add_data("mine", 200) | {"expected_records": 10**9}})
    sizes = []
    for reads in (False, True):
        project.configure(experiments={"fast": {"freeze": "all", "read_attention": reads}})
        sizes += re.findall(r"prefeatures take about ([\d,.]+) GB", doctor(project, capsys)[1])
    plain, with_maps = (float(size.replace(",", "")) for size in sizes)
    text = json.loads((project / "tiny/config.json").read_text())["text_config"]
    heads = text["num_hidden_layers"] * text["num_attention_heads"]
    assert with_maps / plain == pytest.approx(1 + heads / (2 * text["hidden_size"]), rel=1e-3)


def test_a_cluster_check_names_the_missing_kernels_and_sbatch(project, capsys, tiny_backbone, monkeypatch):
    project.configure(experiments={"fast": {"backbone": str(tiny_backbone("qwen3_5"))}})
    monkeypatch.setenv("PATH", str(project.folder))
    faults, output = doctor(project, capsys, "--slurm")
    assert "There is no sbatch here" in faults["Slurm"]
    assert ("pip install flash-linear-attention" in output) == (find_spec("fla") is None)


def test_a_folder_without_a_config_is_told_how_to_get_one(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["doctor"]) == 1
    assert "groundflow init" in capsys.readouterr().err


def test_an_option_that_fails_at_submission_is_a_fault(project, capsys):
    project.configure(resources={"sbatch": "--qos=long"})
    assert "`qos`" in doctor(project, capsys)[0]["config"]


def test_a_gpu_that_torch_or_triton_cannot_serve_is_a_fault(project, capsys, tiny_backbone, monkeypatch):
    from groundflow.cli.checks import machine

    monkeypatch.setenv("PATH", str(project.folder))
    monkeypatch.setattr(machine.torch.version, "cuda", "13.0")
    monkeypatch.setattr(machine.torch._C, "_cuda_getArchFlags", lambda: "sm_75 sm_80 sm_90 sm_100", raising=False)
    monkeypatch.setattr(machine, "find_spec", lambda name: name in ("fla", "triton"))
    project.configure(experiments={"fast": {"backbone": str(tiny_backbone("qwen3_5"))}})
    for gpu, triton, subjects in [
        ("v100", "3.7.1", {"GPUs"}),
        ("h100", "3.6.0", {"kernels"}),
        ("h100", "3.7.1", set()),
    ]:
        monkeypatch.setattr(machine, "version", {"triton": triton}.get)
        project.configure(resources={"gpu": {"gpu_type": gpu}})
        assert doctor(project, capsys, "--slurm")[0].keys() - {"Slurm"} == subjects


def test_features_that_experiments_share_count_once(project, capsys):
    project.configure(sources={"mine": project.add_data("mine", 200) | {"expected_records": 10**7}})
    estimate = lambda: re.search(r"prefeatures take about (\S+)", doctor(project, capsys)[1])[1]  # noqa: E731
    alone = estimate()
    project.configure(experiments={"other": {"backbone": "tiny", "freeze": "vision", "seed": 1}})
    assert estimate() == alone != "0.0"
