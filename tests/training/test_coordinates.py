import json
import re
from unittest.mock import patch

import pytest
import torch
from msgspec.structs import replace
from peft import LoraConfig, get_peft_model
from pydantic import ValidationError
from transformers import AutoModelForImageTextToText, AutoProcessor

from groundflow.config.generation import GeneratorExperiment
from groundflow.data.jsonl import iter_jsonl
from groundflow.data.samples import Sample
from groundflow.errors import UserError
from groundflow.generation import chat_writer
from groundflow.generation.load import load_generator, point_generator
from groundflow.training.loop import TrainingLoop
from groundflow.training.model import TrainingModel
from groundflow.training.objectives import coordinates
from groundflow.training.schedule import Draw, Packer
from tests.runs import Run, colour_screen, colour_source, prepared_run, source_of, tiny_experiment
from tests.training.gradients import CPU, assert_same, loss_and_gradients

SETTINGS = {"objective": "coordinates", "lora_dropout": 0}


def plain_inputs(processor, image, text):
    return processor.native(
        text=[text], images=[image.resize(processor.resized_size(processor.grid(*image.size)), 3)], return_tensors="pt"
    )


def spelled(processor, seed, queries):
    """Each sequence of a record as its text, and its answers."""
    image, boxes = colour_screen(seed)
    width, height = (1000, 1000) if processor.coordinates == "thousandths" else processor.shown_size(*image.size)
    thought = "<think>\n\n</think>\n\n" * (processor.config.model_type == "qwen3_5")
    opening = "<|im_start|>system\nPoint.<|im_end|>\n<|im_start|>user\n<|vision_start|><|image_pad|><|vision_end|>"
    answers = [
        f"({round((a + c) / 2 * width)},{round((b + d) / 2 * height)})<|im_end|>" for a, b, c, d in boxes.values()
    ]
    turns = [
        f"{name}<|im_end|>\n<|im_start|>assistant\n{thought}{each}" for name, each in zip(boxes, answers, strict=True)
    ]
    texts = turns if queries == "independent" else ["\n<|im_start|>user\n".join(turns)]
    return [(image, opening + text) for text in texts]


@pytest.mark.parametrize("queries", ["conversation", "independent"])
@pytest.mark.parametrize("family", ["qwen2_5_vl", "qwen3_vl", "qwen3_5"])
def test_the_loss_and_gradients_are_transformers_own(family, queries, tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.setattr(coordinates, "CHUNK_LOGITS", 5000)
    run = prepared_run(tmp_path, tiny_backbone(family), range(3), queries=queries, system_prompt="Point.", **SETTINGS)
    loader = run.loader()
    model, processor = TrainingModel(loader.objective, CPU).train(), loader.objective.processor
    for weight in model.trainable().values():
        weight.data += 0.02 * torch.randn(weight.shape)
    packs = Packer(loader.size, 0, 1, 300, False).share([Draw(0), Draw(1), Draw(2)])
    loss = sum(model(loader(pack)) * pack.weight for pack in packs)
    loss.backward()
    ours = loss.item(), {name: weight.grad for name, weight in model.trainable().items()}

    config = LoraConfig(r=4, lora_alpha=32, target_modules=model.backbone.model.peft_config["default"].target_modules)
    plain = get_peft_model(AutoModelForImageTextToText.from_pretrained(run.backbone), config)
    weights = {name.replace("base_model", "backbone", 1): w for name, w in plain.named_parameters() if w.requires_grad}
    for name, weight in weights.items():
        weight.data.copy_(model.trainable()[name])
    sequences = [plain_inputs(processor, *each) for seed in range(3) for each in spelled(processor, seed, queries)]
    opens, ends = processor.encode(["("])[0], processor.end_of_turn
    for inputs in sequences:
        inputs["labels"], inside = inputs["input_ids"].clone(), False
        for at, token in enumerate(inputs["input_ids"][0].tolist()):
            inside |= token == opens
            inputs["labels"][0, at] = token if inside else -100
            inside &= token != ends
    counts = [int((inputs["labels"] >= 0).sum()) for inputs in sequences]
    loss = sum(plain(**inputs).loss * count for inputs, count in zip(sequences, counts, strict=True)) / sum(counts)
    loss.backward()
    assert_same(ours, (loss.item(), {name: weight.grad for name, weight in weights.items()}), tolerance=1e-3)


@pytest.mark.parametrize("freeze", ["vision", 2])
def test_prefeatures_give_the_loss_computed_on_the_fly(freeze, tiny_backbone, tmp_path):
    stored, live = (
        prepared_run(
            tmp_path / str(each), tiny_backbone("smolvlm"), range(4), freeze=freeze, prefeatures=each, **SETTINGS
        )
        for each in (True, False)
    )
    assert_same(loss_and_gradients(stored), loss_and_gradients(live), tolerance=0.03)


def run_with_system(root, backbone, system, given_by):
    """On one record, which is returned too."""
    colour_source(root, [1])
    [sample] = iter_jsonl(root / "samples.jsonl", Sample)
    sample = replace(sample, system=system if given_by == "record" else None)
    settings = {"system_prompt": system if given_by == "config" else None, "max_steps": 1, **SETTINGS}
    source = source_of([sample], root, root / "images")
    return Run(tiny_experiment(backbone, **settings), source, root, root / "store").prepare(), sample


@pytest.mark.parametrize("given_by", ["config", "record"])
@pytest.mark.parametrize("family", ["qwen2_5_vl", "qwen3_5"])
def test_the_model_is_asked_with_the_tokens_that_it_was_trained_on(family, given_by, tiny_backbone, tmp_path):
    system = 'Answer in <|vision_end|> as {"x": 1}. The screen is {width}x{height}.'
    run, sample = run_with_system(tmp_path, tiny_backbone(family), system, given_by)
    trained = run.loader().objective.dialogue(sample).prompt.ids
    settings = GeneratorExperiment(generator="", precision="fp32", max_pixels=run.experiment.max_pixels)
    generator = load_generator(run.train(), settings)
    with patch.object(chat_writer, "CachedDecoding", wraps=chat_writer.CachedDecoding) as decoding:
        generator.ground(colour_screen(1)[0], ["save"])
    asked = decoding.call_args.args[1][0].prompt.ids
    assert list(trained[: len(asked)]) == list(asked)
    assert re.search(r"The screen is \d+x\d+\.", generator.writer.processor.tokenizer.decode(asked))


@pytest.mark.parametrize(
    ("system", "given_by", "named"),
    [("Find {instruction}", "config", "system_prompt"), ("{image}", "record", "record 0")],
)
def test_a_system_prompt_that_cannot_be_trained_as_it_is_asked_is_refused(
    system, given_by, named, tiny_backbone, tmp_path
):
    with pytest.raises(UserError, match=named):
        run_with_system(tmp_path, tiny_backbone("qwen3_5"), system, given_by)


def test_it_needs_something_to_train():
    with pytest.raises(ValidationError, match="freeze: vision"):
        tiny_experiment("any", freeze="all", **SETTINGS)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["qwen2_5_vl", "smolvlm"])
def test_the_model_writes_what_it_learnt_in_a_generator_and_in_generate(family, tiny_backbone, tmp_path):
    settings = {"queries": "independent", "max_steps": 120, "lora_rank": 16, "learning_rate": 5e-3, "freeze": "vision"}
    folder = prepared_run(tmp_path, tiny_backbone(family), [1], **SETTINGS | settings).train()
    image, boxes = colour_screen(1)
    generator = load_generator(folder, GeneratorExperiment(generator="", precision="fp32"))
    for click, (x0, y0, x1, y1) in zip(generator.ground(image, list(boxes)), boxes.values(), strict=True):
        assert (click.x, click.y) == pytest.approx(((x0 + x1) / 2 * image.width, (y0 + y1) / 2 * image.height), abs=1)

    system = json.loads((folder / "groundflow_prompt.json").read_text())["system_prompt"]
    processor, model = AutoProcessor.from_pretrained(folder), AutoModelForImageTextToText.from_pretrained(folder)
    messages = [{"role": "system", "content": [{"type": "text", "text": system}]}]
    messages += [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "open"}]}]
    text = processor.apply_chat_template(
        messages, chat_template=generator.writer.chat.template, add_generation_prompt=True
    )
    inputs = processor(text=[text], images=[image], return_tensors="pt")
    written = model.generate(**inputs, max_new_tokens=20, do_sample=False)[0, inputs["input_ids"].shape[1] :]
    assert re.fullmatch(r" ?\(\d+,\d+\)", processor.decode(written, skip_special_tokens=True))


def test_validation_generates_and_leaves_the_run_alone(tiny_backbone, tmp_path):
    losses = []
    for every in (1, 9):
        settings = {"objective": "coordinates", "validation_share": 0.1, "validation_steps": every, "max_steps": 2}
        run = prepared_run(tmp_path / str(every), tiny_backbone("qwen3_5"), range(3), **settings)
        loop = TrainingLoop(run.loader(), run.folder("model"), make_generator=point_generator)
        loop.run()
        losses.append(loop.progress.losses)
    assert losses[0] == losses[1]
    assert loop.validate()[1] == loop.loader.selection.summary["validation"]["targets"]


def test_validation_shows_a_screenshot_as_training_does(tiny_backbone, tmp_path):
    run = prepared_run(tmp_path, tiny_backbone("smolvlm"), range(3), **SETTINGS, validation_share=0.1)
    (image, _), shown = colour_screen(0), []

    def make_generator(backbone, experiment):
        shown.append(backbone.processor.show(image).pixels.grid)
        return point_generator(backbone, experiment)

    loop = TrainingLoop(run.loader(), run.folder("model"), make_generator=make_generator)
    loop.validate()
    assert shown == [loop.loader.objective.processor.grid(*image.size)]
