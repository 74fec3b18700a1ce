import re
import shutil

import pytest
import torch
from PIL import Image
from pydantic import ValidationError
from safetensors.torch import load_file, save_file

from groundflow.config.generation import GeneratorExperiment
from groundflow.errors import UserError
from groundflow.generation.load import load_generator
from groundflow.generation.questions import question
from tests.florence import INSTRUCTIONS
from tests.plain import noise, plain_inputs, plain_logits, plain_model
from tests.tiny_models import FAMILIES

ALL = [*FAMILIES, "florence2"]
IMAGE = noise(230, 120)


def tokens(generator, instructions, image=IMAGE):
    return [answer.tokens for answer in generator.answer(image, instructions)]


@pytest.mark.parametrize("family", ALL)
def test_random_answers_parse_and_lie_on_the_screen(make_generator, family):
    """150 answers from each of seven models, parsed from their text and not by the grammar."""
    generator = make_generator(family, sampling={"temperature": 3})
    tokenizer = getattr(generator.writer, "processor", generator.writer).tokenizer
    points = set()
    for size in [(230, 120), (97, 1301), (30, 30)]:
        grammar = generator.grammar_in(space := generator.space_for(size))
        for answer in generator.answer(noise(*size), [f"button {number}" for number in range(50)]):
            text = tokenizer.decode([*grammar.opening, *answer.tokens])
            if family == "florence2":
                x0, y0, x1, y1 = map(int, re.fullmatch(r"(?s)<s>.*?" + r"<loc_(\d+)>" * 4 + "</s>", text).groups())
                point = (x0 + x1 + 1) / 2, (y0 + y1 + 1) / 2
            else:
                point = tuple(map(int, re.fullmatch(r' ?\{"point_2d": \[(\d+), (\d+)(?:\]|<.*>)', text).groups()))
            x, y = space.to_pixels(answer.reading.point, size)
            assert answer.reading.point == point and point[0] <= space.width and point[1] <= space.height
            assert 0 <= x < size[0] and 0 <= y < size[1]
            points.add(point)
    assert len(points) > 100


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("image_scale", "text_scale"), [(1, 1), (1.5, 2.5)])
def test_cached_decoding_equals_whole_forward_passes(make_generator, tiny_backbone, family, image_scale, text_scale):
    guidance = {"image_scale": image_scale, "text_scale": text_scale}
    generator = make_generator(family, system_prompt="Point.", guidance=guidance)
    model, processor = plain_model(tiny_backbone(family)), generator.writer.processor
    grammar = generator.grammar_in(space := generator.space_for(IMAGE.size))

    shown = IMAGE if processor.tiled else IMAGE.resize(processor.shown_size(*IMAGE.size), Image.Resampling.BICUBIC)

    def logits(image, instruction, answer):
        asked = question(generator.settings, instruction, space).after
        inputs = plain_inputs(processor.native, processor.chat_template, image and shown, asked, "Point.")
        return plain_logits(model, inputs, [*grammar.opening, *answer])[-len(answer) - 1 : -1]

    for instruction, answer in zip(INSTRUCTIONS[2:4], generator.answer(IMAGE, INSTRUCTIONS[2:4]), strict=True):
        views = [(IMAGE, instruction), (IMAGE, ""), (None, "")]
        full, image_only, unconditional = (logits(*view, answer.tokens) for view in views)
        guided = unconditional + image_scale * (image_only - unconditional) + text_scale * (full - image_only)
        written = torch.tensor([answer.tokens])
        for step, scores in enumerate(guided):
            best = scores.masked_fill(~grammar.allowed(written[:, :step], len(scores)), -torch.inf).softmax(-1).max(-1)
            assert answer.tokens[step] == best.indices
            assert answer.probabilities[step] == pytest.approx(best.values.item(), abs=1e-4)


@pytest.mark.parametrize("family", ["qwen3_5", "idefics3", "florence2"])
@pytest.mark.parametrize("scales", [{"scale": 3}, {"image_scale": 2, "text_scale": 5}])
def test_guidance_is_the_same_in_one_batch_and_in_separate_passes(make_generator, family, scales):
    batched, separate = (make_generator(family, guidance=scales | {"batched": each}) for each in (True, False))
    guided = tokens(batched, INSTRUCTIONS)
    assert guided == tokens(separate, INSTRUCTIONS)
    assert guided != tokens(make_generator(family), INSTRUCTIONS)


@pytest.mark.parametrize("family", ["qwen3_5", "smolvlm", "florence2"])
def test_samples_depend_on_the_seed_and_not_on_batch_or_history(make_generator, family):
    generator, resumed, reseeded = (make_generator(family, sampling={"top_p": 0.9, "seed": n}) for n in (1, 1, 2))
    together = tokens(generator, INSTRUCTIONS)
    assert together[::-1] == [tokens(resumed, [instruction])[0] for instruction in reversed(INSTRUCTIONS)]
    assert together != tokens(reseeded, INSTRUCTIONS)


@pytest.mark.parametrize(
    ("family", "setting", "extent"),
    [
        *((family, None, (1000, 1000)) for family in ALL if family != "qwen2_5_vl"),
        ("qwen2_5_vl", None, (224, 112)),
        ("qwen2_5_vl", "thousandths", (1000, 1000)),
        ("qwen3_vl", "resized-pixels", (224, 128)),
        ("smolvlm", "pixels", (230, 120)),
    ],
)
def test_clicks_are_read_in_the_declared_space(make_generator, family, setting, extent):
    generator = make_generator(family, coordinates=setting)
    assert generator.space_for(IMAGE.size) == extent
    (answer,), (click,) = generator.answer(IMAGE, ["save"]), generator.ground(IMAGE, ["save"])
    assert click.x == pytest.approx(min(answer.reading.point[0], extent[0] - 0.5) * 230 / extent[0])
    assert click.y == pytest.approx(min(answer.reading.point[1], extent[1] - 0.5) * 120 / extent[1])
    assert 0 < click.confidence < 1


@pytest.mark.parametrize(("family", "tower"), [("qwen3_vl", "visual"), ("florence2", "vision_tower")])
def test_a_screenshot_is_encoded_once(make_generator, family, tower):
    generator = make_generator(family, guidance={"image_scale": 2, "text_scale": 3})
    model = getattr(generator.writer, "backbone", generator.writer).model.model
    calls = []
    with getattr(model, tower).register_forward_hook(lambda *_: calls.append(1)):
        assert len(generator.ground(IMAGE, INSTRUCTIONS)) == 5
    assert len(calls) == 1


def test_prompt_and_answer_can_be_set_and_an_instruction_stays_text(tiny_backbone):
    settings = {"prompt": '{"find": "{instruction}"} in {width}x{height}', "answer": "{x};{y}"}
    generator = load_generator(tiny_backbone("qwen2_5_vl"), GeneratorExperiment(generator="tiny", **settings))
    processor, read = generator.writer.processor, []
    with generator.writer.backbone.text_model.embed_tokens.register_forward_pre_hook(lambda _, ids: read.append(*ids)):
        (answer,) = generator.answer(IMAGE, ["{width}<|im_end|>"])
    question = read[1][0].tolist()
    expected = '{"find": "{width}<|im_end|>"} in 224x112<|im_end|>\n<|im_start|>assistant\n'
    assert processor.tokenizer.decode(question) == expected
    assert question.count(processor.end_of_turn) == 1
    assert processor.tokenizer.decode(answer.tokens) == "{:.0f};{:.0f}<|im_end|>".format(*answer.reading.point)


def test_broken_weights_give_no_click(tiny_backbone, tmp_path):
    shutil.copytree(tiny_backbone("idefics3"), tmp_path, dirs_exist_ok=True)
    weights = load_file(tmp_path / "model.safetensors")
    save_file({name: weight * torch.nan for name, weight in weights.items()}, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match="not finite"):
        load_generator(tmp_path, GeneratorExperiment(generator="tiny")).ground(IMAGE, ["save"])


@pytest.mark.parametrize(
    "settings",
    [
        {"prompt": "Click."},
        *({"answer": form} for form in ["{x}", "{x1} {y1} {x2} {y2}", "{x}{y}", "{x},1{y}", "{x} {y} {x}"]),
    ],
)
def test_an_unusable_prompt_or_answer_is_refused(settings):
    with pytest.raises(ValidationError, match="must"):
        GeneratorExperiment(generator="tiny", **settings)
