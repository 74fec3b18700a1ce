import json
from random import Random

from PIL import ImageDraw

from groundflow.backbones.folders import DECODER_MANIFEST
from groundflow.data.images import open_image
from groundflow.data.screens import app
from groundflow.scoring.leakage import find_leaks, is_base_model
from groundflow.scoring.metrics import score
from tests.data.helpers import load, record, run_benchmark, run_source, save_noise


def test_real_screens_have_46_leaked_examples_of_57(shared_data, tmp_path):
    screens = shared_data / "real-screens"
    source = run_source(tmp_path, None, path=screens / "train.json", images=screens / "images", expected_records=14)
    examples = run_benchmark(out := tmp_path / "benchmark", screens, "screenspot-pro")
    find_leaks(out, screens / "images", source, screens / "images", out)
    seen = [one for one in examples if one.groups["group"] == ["seen"]]
    clicks = [json.dumps({"id": one.id, "x": one.target.box[0], "y": one.target.box[1]}) for one in seen]
    (out / "predictions.jsonl").write_text("\n".join(clicks))
    score(out / "examples.jsonl", out / "predictions.jsonl", {"mine": out / "leaks.json"}, out)
    metrics = load(out / "metrics.json")
    assert [metrics[key] for key in ("examples", "hits", "leaked", "hit_at_1_without_leaked")] == [57, 46, 46, 0]
    assert (metrics["without_leaked"]["examples"], metrics["leaked_by_source"]) == (11, {"mine": 46})


def test_renamed_and_resaved_copies_are_found_but_an_edited_screen_is_not(tmp_path):
    (images := tmp_path / "images").mkdir()
    for seed in range(2):
        app.draw(Random(seed)).image.save(images / f"{seed}.png")
    source = run_source(tmp_path, [record("0.png"), record("1.png")], sampling_strategy="first:1")
    screen = open_image(images / "0.png")
    screen.convert("RGBA").save(images / "resaved.png")
    screen.save(images / "lossy.jpg", quality=60)
    ImageDraw.Draw(screen).text((250, 250), "8", "black", font_size=16, stroke_width=1, stroke_fill="white")
    screen.save(images / "edited.png")
    names = ["resaved.png", "lossy.jpg", "edited.png", "1.png"]
    (tmp_path / "held.json").write_text(json.dumps([record(name) for name in names]))
    run_benchmark(out := tmp_path / "benchmark", tmp_path / "held.json", "conversations")
    find_leaks(out, images, source, images, out)
    matches = [(one["image"], one["training_image"], one["exact"]) for one in load(out / "leaks.json")["matches"]]
    assert matches == [("lossy.jpg", "0.png", False), ("resaved.png", "0.png", True)]


def test_a_model_whose_data_is_unknown_has_no_count_of_leaks(tmp_path):
    save_noise(tmp_path / "images/a.png")
    source = run_source(tmp_path, [record()])
    run_benchmark(out := tmp_path / "benchmark", tmp_path / "raw.json")
    find_leaks(out, tmp_path / "images", source, tmp_path / "images", out)
    (out / "predictions.jsonl").touch()

    def leaked(model):
        score(out / "examples.jsonl", out / "predictions.jsonl", {"a": out / "leaks.json"}, out, is_base_model(model))
        return [load(out / "metrics.json")[key] for key in ("leaked", "training_data", "leaked_by_source")]

    assert leaked(tmp_path) == [1, "known", {"a": 1}]
    (tmp_path / DECODER_MANIFEST).touch()
    assert leaked(tmp_path) == [None, "unknown", {"a": 1}]
