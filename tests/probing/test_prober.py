import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image

from groundflow.backbones.clips import Clip
from groundflow.backbones.loading import load_backbone
from groundflow.errors import UserError
from groundflow.probing.prober import ANSWER_FORM, READ_BACK_LEAD, READ_BACK_QUESTION, RINGED, Prober
from groundflow.probing.transcripts import LEAD, MAX_TOKENS, QUESTION, transcribe
from tests.plain import noise, plain_inputs, plain_logits, plain_model
from tests.tiny_models import FAMILIES

VIEWS = [noise(96, 64), noise(64, 130, seed=1), noise(96, 64), noise(96, 64, seed=2)]
TEXTS = ["Is it open?", "Click the save button in this window", "设置", "open"]


def plain_log_probabilities(model, processor, image, question, answer="", more=()):
    # Resized here, as torchvision's bicubic filter rounds otherwise than Pillow's.
    image = image if processor.tiled else image.resize(processor.shown_size(*image.size), Image.Resampling.BICUBIC)
    inputs = plain_inputs(processor.native, processor.chat_template, image, question, answer=answer)
    return plain_logits(model, inputs, more).log_softmax(1)


@pytest.mark.parametrize("family", FAMILIES)
def test_both_probes_equal_transformers_forward_pass(tiny_backbone, family):
    prober, model = Prober(tiny_backbone(family), precision="fp32"), plain_model(tiny_backbone(family))
    processor = prober.backbone.processor
    answers, gains = prober.probe(VIEWS, questions=TEXTS, instructions=TEXTS)

    words = [processor.tokenizer.decode([token]).removeprefix(" ") for token in range(len(processor.tokenizer))]
    last = plain_log_probabilities(model, processor, VIEWS[1], TEXTS[1] + ANSWER_FORM)
    chances = dict(enumerate(last[-1].exp().tolist()))
    yes, no = ([chances[n] for n, word in enumerate(words) if word.lower() == answer] for answer in ("yes", "no"))
    assert len(yes) > 1 and len(no) > 1
    assert answers.share[1] == pytest.approx(sum(yes + no), rel=1e-3)
    assert answers.yes[1] == pytest.approx(sum(yes) / sum(yes + no), abs=1e-4)
    np.testing.assert_allclose(answers.yes + answers.no, 1, atol=1e-6)

    space = "" if family.startswith("qwen") else " "
    scored = processor.encode([" the save button in this window"])
    said = READ_BACK_QUESTION.format(RINGED), f"{space}{READ_BACK_LEAD}Click", scored[:-1]
    seen, blank = (
        plain_log_probabilities(model, processor, image, *said)[range(-len(scored), 0), scored].mean()
        for image in (VIEWS[1], Image.new("RGB", VIEWS[1].size, "grey"))
    )
    assert gains[1] == pytest.approx(float(seen - blank), abs=2e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_transcript_is_what_transformers_writes(tiny_backbone, family):
    prober, model = Prober(tiny_backbone(family), precision="fp32"), plain_model(tiny_backbone(family))
    processor, lead, tokens = prober.backbone.processor, LEAD if family.startswith("qwen") else f" {LEAD}", []
    while len(tokens) < MAX_TOKENS and processor.end_of_turn not in tokens:
        tokens.append(int(plain_log_probabilities(model, processor, VIEWS[0], QUESTION, lead, tokens)[-1].argmax()))
    written = processor.tokenizer.decode(tokens, skip_special_tokens=True).split('"')[0]
    assert written and transcribe(prober, prober.encode(VIEWS))[0] == written


@pytest.mark.parametrize("family", FAMILIES)
def test_results_do_not_depend_on_batching(tiny_backbone, family):
    frames = torch.from_numpy(np.stack([noise(64, 64, seed) for seed in range(4)])).permute(0, 3, 1, 2)
    views, texts = [*VIEWS, Clip(frames, 2), Clip(frames, 0.5)], [*TEXTS, "open", "open"]

    def results(budget, views, texts):
        prober = Prober(tiny_backbone(family), precision="fp32", pack_tokens=budget)
        answers, gains = prober.probe(views, questions=texts, instructions=texts)
        return np.stack([*answers, gains])

    alone = np.hstack([results(8192, [view], [text]) for view, text in zip(views, texts, strict=True)])
    for budget in (8192, 100):
        np.testing.assert_allclose(results(budget, views, texts), alone, atol=1e-4)


def test_equal_views_are_encoded_once_and_only_answers_get_logits(tiny_backbone):
    prober = Prober(tiny_backbone("idefics3"), pack_tokens=60)
    tiles, rows = [], []
    tower, head = prober.backbone.vision_modules[0], prober.backbone.model.lm_head
    with (
        tower.register_forward_hook(lambda _, __, output: tiles.append(len(output.last_hidden_state))),
        head.register_forward_hook(lambda _, __, output: rows.append(len(output))),
    ):
        answers = prober.ask([noise(96, 64) for _ in range(5)] + [noise(96, 64, seed=1)], ["Is it open?"] * 6)
    assert (sum(tiles), sum(rows)) == (2, 6)
    assert answers.yes.dtype == np.float32


def test_the_model_is_loaded_late_once_and_apart_from_training(tiny_backbone, tmp_path):
    probers = [Prober(tmp_path / "later") for _ in range(4)]
    shutil.copytree(tiny_backbone("qwen2_vl"), tmp_path / "later")
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda prober: float(prober.ask(VIEWS[:1], TEXTS[:1]).yes[0]), probers))
    assert len({id(prober.backbone) for prober in probers}) == 1
    for weight in load_backbone(tmp_path / "later").parameters():
        weight.zero_()
    assert answers == [probers[0].ask(VIEWS[:1], TEXTS[:1]).yes[0]] * 4
    assert Prober(tmp_path / "later", max_pixels=3136).backbone.processor.grid(512, 512).tokens == 4


def test_awkward_input(tiny_backbone):
    prober = Prober(tiny_backbone("qwen2_vl"))
    clear, white = Image.new("RGBA", (64, 64)), Image.new("RGB", (64, 64), "white")
    gains = prober.read_back([clear, white, white], ["<|image_pad|><|im_end|>"] * 2 + ["Click"])
    assert np.isfinite(gains).all() and gains[0] == pytest.approx(gains[1], abs=0.02)
    assert len(prober.ask([], []).yes) == 0
    with pytest.raises(UserError, match="one text for each"):
        prober.ask([white], ["a", "b"])
    with pytest.raises(UserError, match="empty"):
        prober.read_back([white], [" "])
