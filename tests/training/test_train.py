import json

import pytest
import torch
from msgspec.structs import replace
from peft import PeftModel
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import AutoModelForImageTextToText

import groundflow
from groundflow.data.jsonl import read_jsonl
from groundflow.data.samples import Sample
from groundflow.errors import UserError
from groundflow.seg2click.dialogue import SYSTEM_PROMPT
from groundflow.training.loop import TrainingLoop
from groundflow.training.schedule import Draw, Pack
from tests.runs import Run, colour_screen, colour_source, prepared_run, source_of, tiny_experiment
from tests.tiny_models import FAMILIES


@pytest.mark.parametrize(
    ("family", "freeze"), [*((each, "none") for each in FAMILIES), ("qwen3_vl", 1), ("idefics3", "all")]
)
def test_the_exported_checkpoint_predicts_what_was_trained(family, freeze, tiny_backbone, tmp_path):
    settings = {"freeze": freeze, "prefeatures": False, "queries": "independent", "max_pixels": 20_000, "max_steps": 2}
    run = prepared_run(tmp_path, tiny_backbone(family), range(2), learning_rate=1e-2, **settings)
    loop = TrainingLoop(run.loader(), run.folder("model"))
    loop.run()
    with torch.no_grad():
        model = loop.model.eval()
        [context] = model.contexts(run.loader()(Pack([Draw(1)], 1, True)).records)
        expected = [logits.sigmoid() for logits in model.head.decoder.logits(context)]

    # Only the export is left to do.
    predictor = groundflow.Predictor.from_pretrained(run.train(), precision="fp32")
    image, boxes = colour_screen(1)
    assert predictor.backbone.processor.grid(*image.size) == context.grid
    assert context.grid.tokens * predictor.backbone.processor.cell**2 <= 20_000
    for instruction, together, mask in zip(boxes, predictor.predict_batch(image, list(boxes)), expected, strict=True):
        torch.testing.assert_close(torch.from_numpy(together.mask), mask, atol=1e-3, rtol=0)
        assert predictor.predict(image, instruction).mask == pytest.approx(together.mask, abs=1e-4)

    manifest = json.loads((run.folder("model") / "phase1_mask_decoder.json").read_text())
    as_released = family.startswith("qwen") and freeze != "all"
    assert (manifest["decoder_architecture"] == "vision_concat_mlp_dynamic_pixel_shuffle") == as_released
    assert manifest["system_prompt"] == SYSTEM_PROMPT
    names = load_file(run.folder("model") / "model.safetensors").keys()
    assert names == load_file(run.backbone / "model.safetensors").keys()


def test_training_logs_and_validates(tiny_backbone, tmp_path, capsys):
    settings = {"freeze": "all", "epochs": 3, "validation_share": 0.3, "validation_steps": 2, "workers": 1}
    model = prepared_run(tmp_path, tiny_backbone("qwen2_vl"), **settings).train()
    summary = json.loads((model / "training.json").read_text())
    assert (summary["steps"], summary["records"], summary["selection"]["validation"]["records"]) == (3, 4, 2)
    assert [step for step, _ in summary["validation"]] == [2, 3]
    assert f"Validation at step 3: Hit@1 {summary['validation'][1][1]:.1%}" in capsys.readouterr().out
    events = EventAccumulator(str(model / "tensorboard")).Reload()
    assert [event.value for event in events.Scalars("train/loss")] == pytest.approx([v for _, v in summary["loss"]])
    assert [event.value for event in events.Scalars("train/learning_rate")] == pytest.approx([1e-3, 0.75e-3, 0.25e-3])
    assert len(events.Scalars("eval/hit_at_1")) == 2
    assert not (model / ".resume").exists()


def test_fine_tuning_keeps_the_decoder_the_tokens_and_the_prompt(tiny_backbone, tmp_path):
    first = prepared_run(tmp_path / "a", tiny_backbone("qwen2_5_vl"), max_steps=1, system_prompt="Point.").train()
    second = prepared_run(tmp_path / "b", first, max_steps=1, learning_rate=1e-12, decoder_channels=8, seed=1).train()
    for name in ("phase1_mask_decoder.safetensors", "model.safetensors"):
        torch.testing.assert_close(load_file(second / name), load_file(first / name))
    assert (second / "phase1_mask_decoder.json").read_text() == (first / "phase1_mask_decoder.json").read_text()


def test_a_checkpoint_records_a_system_prompt_that_it_was_trained_with(tiny_backbone, tmp_path):
    samples = read_jsonl(colour_source(tmp_path, range(3)).samples, Sample)
    samples = [
        replace(each, system=system) for each, system in zip(samples, ["Rare.", "Usual.", "Usual."], strict=True)
    ]
    source = source_of(samples, tmp_path, tmp_path / "images")
    model = Run(tiny_experiment(tiny_backbone("qwen2_vl")), source, tmp_path, tmp_path).prepare().train()
    assert json.loads((model / "phase1_mask_decoder.json").read_text())["system_prompt"] == "Usual."


def test_a_diverging_run_stops_and_keeps_its_last_good_checkpoint(tiny_backbone, tmp_path):
    run = prepared_run(tmp_path, tiny_backbone("qwen2_vl"), learning_rate=1e30, max_steps=20, save_minutes=0)
    with pytest.raises(UserError, match="Lower learning_rate"):
        run.train()
    saved = load_file(run.folder("model") / ".resume" / "state.safetensors")
    assert all(tensor.isfinite().all() for name, tensor in saved.items() if "/" not in name)


@pytest.mark.parametrize("family", ["qwen3_5", "smolvlm"])
def test_peft_loads_the_adapter_on_the_base_and_can_train_it(family, tiny_backbone, tmp_path):
    model = prepared_run(tmp_path, tiny_backbone(family), range(2), max_steps=2, learning_rate=1e-2).train()
    base, finished = (AutoModelForImageTextToText.from_pretrained(each) for each in (tiny_backbone(family), model))
    before = {name: weight.clone() for name, weight in base.state_dict().items() if "layers" in name}
    adapted = PeftModel.from_pretrained(base, model / "adapter", is_trainable=True)
    assert adapted.get_nb_trainable_parameters()[0]
    merged, expected = adapted.merge_and_unload().state_dict(), finished.state_dict()
    assert all(merged[name].equal(expected[name]) for name in before)
    assert not all(merged[name].equal(before[name]) for name in before)
