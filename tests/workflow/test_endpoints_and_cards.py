import json
import shutil

import pytest
from huggingface_hub import ModelCard

from groundflow import Predictor
from groundflow.cli.main import main
from tests.backbones.test_weights import add_adapter, edit_json, edit_weights
from tests.endpoint import endpoint_server, point_at_white, reply
from tests.project import Project

pytestmark = pytest.mark.slow
KEY = "sk-test-0123456789"


def test_an_endpoint_resumes_after_an_outage_and_leaks_no_key(tmp_path):
    project = Project(tmp_path)
    project.environment["OPENAI_API_KEY"] = KEY
    with endpoint_server() as server:
        api = {"endpoint": server.url, "model": "pointer", "retries": 0, "concurrency": 1}
        project.configure(benchmarks={"held": project.add_benchmark("held", 6)}, experiments={"api": api})
        assert "answers" in project.groundflow("doctor")
        script = [point_at_white, lambda _: reply(f"No idea, {KEY}."), point_at_white, lambda _: (503, f"down {KEY}")]
        server.answer = lambda request: (script.pop(0) if script else point_at_white)(request)
        assert "status 503" in project.run("all", fails=True).output
        assert not (project / "results/eval/api/held/metrics.json").exists()

        project.configure(experiments={"api": {"concurrency": 4}, "close": {"refine": "api", "zoom": True}})
        project.run("all")
        # Three answers were kept, and zoom reuses all six and finds the screens too small for a second look.
        assert len(server.requests) == 4 + 3
    metrics = json.loads((project / "results/eval/api/held/metrics.json").read_text())
    assert (metrics["examples"], metrics["hits"], metrics["unparsed"]) == (6, 5, 1)
    assert "No idea, [key]." in (project / "results/eval/api/held/predictions.jsonl").read_text()
    assert "1 answer that did not parse" in (project / "results/report.html").read_text()
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


def test_a_model_card_follows_the_scores_until_the_user_edits_it(tmp_path, tiny_backbone):
    project = Project(tmp_path / "project")
    trained = {"backbone": str(tiny_backbone("qwen2_vl")), "max_steps": 1, "batch_size": 2, "decoder_channels": 8}
    sources, benchmarks = {"mine": project.add_data("mine", 3)}, {"held": project.add_benchmark("held", 2)}
    project.configure(sources=sources, benchmarks=benchmarks, experiments={"tiny": trained})
    project.run("all")
    card, first = project / "results/models/tiny/README.md", (project / "my.yaml").read_text()
    text = card.read_text()
    hit = json.loads((project / "results/eval/tiny/held/metrics.json").read_text())["hit_at_1"]
    assert f"| held | {hit:.1%} |" in text and "| mine | 3 | 3 |" in text and "| max_steps | 1 |" in text
    assert "gui-grounding" in ModelCard.load(card).data.tags and str(tmp_path.parent) not in text

    project.configure(benchmarks={"other": benchmarks["held"]})
    assert "train_model" not in project.run("all").stages and "| other |" in card.read_text()
    second = (project / "my.yaml").read_text()
    (project / "my.yaml").write_text(first)
    project.run("all")
    assert card.read_text() == text

    card.write_text(mine := text.replace("## Recipe", "## Our recipe"))
    (project / "my.yaml").write_text(second)
    assert not project.run("all").computed and card.read_text() == mine
    assert main(["export", str(card.parent), str(tmp_path / "out")]) == 0
    shutil.rmtree(project.folder)
    assert (tmp_path / "out/README.md").read_text() == mine and Predictor.from_pretrained(tmp_path / "out")


def test_a_generator_rests_on_its_adapters_base_and_on_its_preset(tmp_path, tiny_backbone):
    project = Project(tmp_path)
    add_adapter(base := shutil.copytree(tiny_backbone("qwen2_vl"), project / "base"), project / "local")
    repository = project / "hub/models--someone--base"
    shutil.copytree(base, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    shutil.copytree(project / "local", project / "remote")
    edit_json(project / "remote/adapter_config.json", base_model_name_or_path="someone/base")
    project.environment |= {"HF_HUB_CACHE": str(project / "hub"), "HF_HUB_OFFLINE": "1"}
    (project / "mine.yaml").write_text("coordinates: pixels")
    experiments = {"local": {"generator": "local"}, "remote": {"generator": "remote", "preset": "mine.yaml"}}
    experiments["local"]["coordinates"] = "pixels"
    project.configure(benchmarks={"held": project.add_benchmark("held", 2)}, experiments=experiments)
    project.run("evaluate")
    local, remote = ((project / f"results/eval/{name}/held/predictions.jsonl").read_text() for name in experiments)
    assert local == remote and not project.stale().keys() & {"predict/local/held/0", "predict/remote/held/0"}

    edit_weights(base / "model.safetensors", lambda weights: {name: 2 * each for name, each in weights.items()})
    (project / "mine.yaml").write_text("coordinates: fractions")
    stale = project.stale()
    assert "changed" in stale["predict/local/held/0"] and "fractions" in stale["predict/remote/held/0"]
