import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from groundflow.config.answers import AnswerSettings
from groundflow.generation.coordinates import THOUSANDTHS, Space
from groundflow.generation.forms import Form
from groundflow.generation.grammar import BoxGrammar, Choice, FormGrammar

FORMS = ['{"point_2d": [{x}, {y}]}', "click({x},{y})", "{x} {y} ", '<point x1="{x}" y1="{y}">', "{x},{y},"]
SPLITS = {
    "characters": r".",
    "single digits": r"\d| ?[a-z]+| ?[^\s\da-z]+|\s",
    "three digits": r"\d{1,3}| ?[a-z]+| ?[^\s\da-z]+|\s",
    "digits with their space": r" ?\d+| ?[a-z]+| ?[^\s\da-z]+|\s",
    "digits with their punctuation": r"[^\da-z]*\d+|[a-z]+|.",
}


def train(split, form):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(split), "isolated")
    tokenizer.decoder = decoders.Fuse()
    corpus = [form.replace("{x}", str(n)).replace("{y}", str(n)) for n in range(130)]
    tokenizer.train_from_iterator(corpus, trainers.BpeTrainer(vocab_size=110, show_progress=False))
    return tokenizer


def every_answer(grammar, vocabulary):
    unfinished, answers = [[]], []
    while unfinished:
        allowed = grammar.allowed(torch.tensor(unfinished, dtype=torch.long), vocabulary)
        grown = [[*unfinished[row], token] for row, token in allowed.nonzero().tolist()]
        answers += [answer for answer in grown if grammar.read(answer)]
        unfinished = [answer for answer in grown if not grammar.read(answer)]
        assert len(unfinished) < 20_000 and len(grown[0]) < 20, "the grammar does not end"
    return answers


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("space", [Space(123, 11), Space(1, 105)])
def test_the_answers_are_exactly_the_points_of_the_space(split, form, space):
    tokenizer = train(SPLITS[split], form)
    before, between, after = Form(settings := AnswerSettings(answer=form)).texts
    xs = [tokenizer.encode(f"{before}{x}").ids for x in range(space.width + 1)]
    ys = [tokenizer.encode(f"{between}{y}").ids for y in range(space.height + 1)]
    grammar = FormGrammar(
        [Choice(xs), Choice(ys), Choice([tokenizer.encode(after[0]).ids])], [], Form(settings), tokenizer.decode
    )
    pattern = re.compile(r"(\d+)".join(map(re.escape, [before, between, after[0]])))
    points = []
    for answer in every_answer(grammar, tokenizer.get_vocab_size()):
        points.append(tuple(map(int, pattern.fullmatch(tokenizer.decode([*grammar.opening, *answer])).groups())))
        assert grammar.read(answer)[0].point == points[-1]
    assert sorted(points) == [(x, y) for x in range(space.width + 1) for y in range(space.height + 1)]


@pytest.mark.parametrize("longest", [0, 2])
def test_a_box_answer_is_a_phrase_and_four_locations(longest):
    grammar = BoxGrammar(begin=0, words=[3], locations=[5, 6], end=2, longest=longest)
    spelled = {"".join(map(str, answer)) for answer in every_answer(grammar, vocabulary=8)}
    assert all(re.fullmatch(rf"0{{1,3}}3{{0,{longest}}}[56]{{4}}2", answer) for answer in spelled)
    assert len(spelled) == 3 * (longest + 1) * 2**4


def test_a_box_is_clicked_at_its_centre():
    grammar = BoxGrammar(begin=0, words=[3], locations=range(10, 1010), end=2, longest=2)
    reading, _ = grammar.read([0, 3, 10 + 100, 10 + 999, 10 + 200, 10 + 999, 2])
    assert THOUSANDTHS.to_pixels(reading.point, (2000, 500)) == (301.0, 499.75)


@given(st.integers(2, 8000), st.integers(1, 8000), st.floats(0, 1))
def test_a_space_round_trips_within_half_a_step_and_stays_on_the_screen(extent, side, share):
    x, _ = Space(extent, 1).to_pixels((round(share * extent), 0), (side, 1))
    assert 0 <= x < side
    assert abs(x - share * side) <= 0.5 * side / extent + 1e-9
