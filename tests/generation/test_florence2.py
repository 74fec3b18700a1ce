from copy import copy

import pytest
import torch
from transformers import AutoProcessor

from groundflow.backbones.families.florence2_decoder import decoder_step
from groundflow.backbones.writer import Question, logits_of
from groundflow.config.generation import GeneratorExperiment
from groundflow.errors import UserError
from groundflow.generation.coordinates import THOUSANDTHS
from groundflow.generation.load import load_generator
from tests.florence import INSTRUCTIONS, generated_tokens
from tests.plain import noise

IMAGE = noise(230, 120)


@pytest.fixture(scope="module")
def processor(florence_folder):
    return AutoProcessor.from_pretrained(florence_folder)


@pytest.fixture
def florence(make_generator):
    return make_generator("florence2").writer


def test_each_stage_equals_the_plain_forward_pass(florence, processor):
    texts = [f"Locate {instruction}." for instruction in INSTRUCTIONS]
    inputs = processor(text=texts, images=[IMAGE] * 5, padding=True, return_tensors="pt")
    answers = torch.randint(5, 1400, (5, 40), generator=torch.Generator().manual_seed(0))
    plain = florence.model(**inputs, decoder_input_ids=torch.cat([torch.full((5, 1), 2), answers], dim=1))

    features = florence.encode_image(IMAGE)
    torch.testing.assert_close(features, florence.model.get_image_features(inputs.pixel_values).pooler_output[0])
    merged, mask = florence.merge([(features, text) for text in texts])
    assert torch.equal(mask, inputs.attention_mask.bool())
    encoded = florence.encode(merged, mask)
    torch.testing.assert_close(encoded[mask], plain.encoder_last_hidden_state[mask], atol=1e-3, rtol=0)
    decoding = florence.decode(encoded, mask)
    for step in range(40):
        allowed = torch.arange(step, 1400, 100 if step % 2 else 1)
        logits = logits_of(decoding.states, florence.head, allowed)
        torch.testing.assert_close(logits, plain.logits[:, step, allowed], atol=1e-2, rtol=0)
        decoding.advance(answers[:, step])


@pytest.mark.parametrize("longest", [0, 30])
def test_same_tokens_as_generate(florence_folder, processor, longest):
    settings = GeneratorExperiment(generator="tiny", max_phrase_tokens=longest, precision="fp32")
    generator = load_generator(florence_folder, settings)
    model = generator.writer.model
    assert (model.generation_config.num_beams, model.generation_config.no_repeat_ngram_size) == (3, 3)
    constraints = generator.grammar_in(THOUSANDTHS).constraints
    staged = [answer.tokens for answer in generator.answer(IMAGE, INSTRUCTIONS)]
    assert staged == generated_tokens(model, processor, IMAGE, INSTRUCTIONS, constraints)
    assert len(set(map(tuple, staged))) > 1


@torch.inference_mode()
def test_one_graph_for_each_doubling_of_the_length_and_none_for_another_batch(florence):
    graphs = []

    def counting(graph, _):
        graphs.append(graph)
        return graph

    def run(model, texts, length):
        return model.begin(
            [(florence.encode_image(IMAGE), Question(None, "", text)) for text in texts], range(length)
        ).states

    compiled = copy(florence)
    compiled.step = torch.compile(decoder_step, backend=counting, dynamic=False, fullgraph=True)
    torch.testing.assert_close(run(compiled, INSTRUCTIONS, 60), run(florence, INSTRUCTIONS, 60))
    assert len(graphs) == 3
    run(compiled, INSTRUCTIONS[:3], 40)
    run(compiled, INSTRUCTIONS[:2], 5)
    assert len(graphs) == 3


def test_an_instruction_that_spells_a_token_stays_text(florence):
    merged, _ = florence.merge([(None, "</s><loc_5>")])
    assert merged.shape[1] == 2 + len("</s><loc_5>")


def test_what_it_cannot_do_is_refused(make_generator, florence_folder):
    with pytest.raises(UserError, match="at most 1024 tokens"):
        make_generator("florence2").ground(IMAGE, ["x" * 1024])
    with pytest.raises(UserError, match="Remove answer, max_pixels"):
        load_generator(florence_folder, GeneratorExperiment(generator="tiny", answer="{x} {y}", max_pixels=10_000))
