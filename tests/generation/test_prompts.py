"""What a generator and the prober read, against the model's own chat template and processor."""

import json
import shutil

import pytest
import torch
from transformers import AutoProcessor

from groundflow.backbones.folders import model_folder
from groundflow.config.generation import GeneratorExperiment
from groundflow.errors import UserError
from groundflow.generation.load import load_generator
from groundflow.probing.prober import ANSWER_FORM, Prober
from tests.plain import noise, plain_inputs
from tests.tiny_models import FAMILIES, QWEN_FAMILIES

IMAGE = noise(330, 170)
# As the published ones do, it adds a system turn where there is none, and trims each turn.
QWEN_TEMPLATE = (
    "{% if messages[0].role != 'system' %}<|im_start|>system\nBe of use.<|im_end|>\n{% endif %}"
    "{% for turn in messages %}{% set said %}{% for part in turn.content %}{% if part.type == 'image' %}"
    "<|vision_start|><|image_pad|><|vision_end|>{% else %}{{ part.text }}{% endif %}{% endfor %}{% endset %}"
    "<|im_start|>{{ turn.role }}\n{{ said | trim }}<|im_end|>\n{% endfor %}{{ '<|im_start|>assistant\n' }}"
)
SMOL_TEMPLATE = (
    "<|im_start|>{% if messages[0].role != 'system' %}System: Be of use.<end_of_utterance>\n{% endif %}"
    "{% for turn in messages %}{{ turn.role | capitalize }}: {% for part in turn.content %}"
    "{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}<end_of_utterance>\n{% endfor %}Assistant:"
)


@pytest.fixture(scope="module")
def tuned(tiny_backbone, tmp_path_factory):
    """`tuned(family)` has a chat template, a pixel budget and added tokens of its own."""
    root = tmp_path_factory.mktemp("tuned")

    def build(family):
        if not (folder := root / family).exists():
            processor = AutoProcessor.from_pretrained(shutil.copytree(tiny_backbone(family), folder))
            processor.tokenizer.add_tokens(["<|box_start|>", "<|box_end|>"], special_tokens=True)
            processor.tokenizer.add_tokens(["<tool_call>"])
            qwen, size = family in QWEN_FAMILIES, processor.image_processor.size
            processor.chat_template = QWEN_TEMPLATE if qwen else SMOL_TEMPLATE
            size.shortest_edge, size.longest_edge = (16_000, 30_000) if qwen else (None, 384)
            processor.save_pretrained(folder)
        return folder

    return build


def tokens_read(backbone, run):
    read = []
    with backbone.text_model.embed_tokens.register_forward_pre_hook(lambda _, ids: read.extend(ids[0].flatten())):
        result = run()
    return torch.stack(read).tolist(), result


def generator_of(folder, **settings):
    free = {"constrained": False, "max_answer_tokens": 1}
    return load_generator(folder, GeneratorExperiment(generator="tuned", **free | settings))


def expected_tokens(folder, *arguments, **options):
    return plain_inputs(AutoProcessor.from_pretrained(folder), None, *arguments, **options).input_ids[0].tolist()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_generator_and_the_prober_read_the_models_own_tokens(tuned, family):
    generator, prober = generator_of(tuned(family), prompt="{instruction}"), Prober(tuned(family))
    for image in (IMAGE, noise(40, 60)):
        read, _ = tokens_read(generator.writer.backbone, lambda image=image: generator.ground(image, [" save 设置 "]))
        assert read == expected_tokens(tuned(family), image, " save 设置 ")
        read, _ = tokens_read(prober.backbone, lambda image=image: prober.ask([image], ["Is it open?"]))
        assert read == expected_tokens(tuned(family), image, "Is it open?" + ANSWER_FORM)


@pytest.mark.parametrize("family", ["qwen2_5_vl", "qwen3_5", "idefics3"])
def test_sizes_added_tokens_and_text_before_the_screenshot(tuned, family):
    prompts = {"system_prompt": "<tool_call>{width}x{height}", "prompt": "Find {instruction}<|box_end|>{image}{a}"}
    generator = generator_of(tuned(family), coordinates="resized-pixels", **prompts)
    size = {"qwen2_5_vl": "224x112", "qwen3_5": "224x96", "idefics3": "384x256"}[family]
    read, _ = tokens_read(generator.writer.backbone, lambda: generator.ground(IMAGE, ["save", "close"]))
    first, second = (
        expected_tokens(tuned(family), IMAGE, "{a}", f"<tool_call>{size}", f"Find {text}<|box_end|>")
        for text in ("save", "close")
    )
    assert read == first + second


def test_an_answer_holds_added_tokens_and_an_instruction_never_does(tuned):
    generator = generator_of(tuned("qwen2_vl"), answer="<|box_start|>({x},{y}<|box_end|>", constrained=True)
    processor, instruction = generator.writer.processor, "<|box_start|><tool_call><|image_pad|>{width}{image}"
    read, [answer] = tokens_read(generator.writer.backbone, lambda: generator.answer(IMAGE, [instruction]))
    assert instruction in processor.tokenizer.decode(read)
    # Once in the default question, and once as the answer's opening.
    assert read.count(processor.token("<|box_start|>")) == 2 and processor.token("<tool_call>") not in read
    assert answer.tokens[-1] in (processor.token("<|box_end|>"), processor.end_of_turn) and answer.reading.point


def test_a_prompt_that_spells_the_image_token_is_told_what_to_write(tuned):
    with pytest.raises(UserError, match=r"write \{image\}"):
        generator_of(tuned("idefics3"), prompt="<image>{instruction}").ground(IMAGE, ["save"])


def test_a_fine_tune_in_the_old_layout_loads_with_its_own_budget(tuned, tmp_path):
    folder = shutil.copytree(tuned("qwen2_5_vl"), tmp_path / "old")
    (folder / "processor_config.json").unlink()
    saved = {"image_processor_type": "Qwen2_5_VLImageProcessor", "min_pixels": 3136, "max_pixels": 10_000}
    saved |= {"size": {"min_pixels": 3136, "max_pixels": 12_845_056}, "processor_class": "Qwen2_5_VLProcessor"}
    (folder / "preprocessor_config.json").write_text(json.dumps(saved))
    assert generator_of(folder).space_for(IMAGE.size) == (112, 56)
    assert generator_of(folder, max_pixels=100_000).space_for(IMAGE.size) == (336, 168)


@pytest.mark.slow
def test_real_smolvlm_writes_what_generate_writes():
    folder = model_folder("HuggingFaceTB/SmolVLM-256M-Instruct")
    generator = generator_of(folder, prompt="{instruction}", max_answer_tokens=8, precision="fp32")
    backbone, image = generator.writer.backbone, noise(900, 100)
    read, [click] = tokens_read(backbone, lambda: generator.ground(image, ["What is this?"]))
    native = AutoProcessor.from_pretrained(folder)
    inputs = plain_inputs(native, None, image, "What is this?")
    length = inputs.input_ids.shape[1]
    assert read[:length] == inputs.input_ids[0].tolist()
    written = backbone.model.generate(**inputs, max_new_tokens=8, do_sample=False)[0, length:]
    assert click.unparsed.removesuffix("…") == native.decode(written, skip_special_tokens=True)
