import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import GPT2Config, GPT2LMHeadModel, SuppressTokensLogitsProcessor

from groundflow.generation.constraints import Constraints, NoTokenLeft, Span, allow, at, forbid

ROWS, VOCABULARY = 3, 7
token = st.integers(0, VOCABULARY - 1)
index = st.none() | st.integers(0, 6)
bound = index | st.lists(index, min_size=ROWS, max_size=ROWS)
span = st.tuples(bound, bound, st.none() | st.sets(token, max_size=3))
rule = st.tuples(st.booleans(), st.sets(token, max_size=4), st.lists(span, max_size=2))
batch = st.integers(0, 8).flatmap(lambda n: st.tuples(*[st.lists(token, min_size=n, max_size=n)] * ROWS))


def holds(span, row, generated):
    start, stop = (bound[row] if isinstance(bound, list) else bound for bound in span[:2])
    origins = [0] if span[2] is None else [place + 1 for place, token in enumerate(generated) if token in span[2]]
    indices = [len(generated) - origin for origin in origins]
    return any((start is None or i >= start) and (stop is None or i < stop) for i in indices)


@settings(max_examples=400)
@given(st.lists(rule, max_size=3), batch, st.integers(0, 3))
def test_rules_match_a_plain_loop(drawn, rows, prompt_length):
    # An allowed set is drawn as its complement, so that most cases leave some token.
    rules = [(allows, set(range(VOCABULARY)) - tokens if allows else tokens, spans) for allows, tokens, spans in drawn]
    prompt_length = min(prompt_length, len(rows[0]))
    scores = torch.arange(float(ROWS * VOCABULARY)).view(ROWS, VOCABULARY)
    expected = scores.clone()
    for row, ids in enumerate(rows):
        for allows, tokens, spans in rules:
            if all(holds(span, row, ids[prompt_length:]) for span in spans):
                for candidate in range(VOCABULARY):
                    if (candidate in tokens) != allows:
                        expected[row, candidate] = -torch.inf

    built = [(allow if allows else forbid)(tokens, *(Span(*s) for s in spans)) for allows, tokens, spans in rules]
    constraints, ids = Constraints(built, prompt_length), torch.tensor(rows, dtype=torch.long)
    if expected.isinf().all(-1).any():
        with pytest.raises(NoTokenLeft):
            constraints(ids, scores)
    else:
        assert torch.equal(constraints(ids, scores), expected)


@pytest.mark.parametrize(
    ("spans", "where"),
    [
        ([], [0, 1, 2, 3, 4, 5, 6]),
        ([at(2)], [2]),
        ([Span(start=4)], [4, 5, 6]),
        ([Span(1, 3)], [1, 2]),
        ([at(1, after=[9])], [3, 6]),
        ([Span(stop=2, after=[9])], [2, 3, 5, 6]),
        ([Span(after=[9]), Span(stop=4)], [2, 3]),
    ],
)
def test_where_a_span_holds(spans, where):
    generated = torch.tensor([[1, 9, 1, 1, 9, 1]])
    constraints = Constraints([forbid([0], *spans)])
    assert [n for n in range(7) if not constraints.allowed(generated[:, :n], 10)[0, 0]] == where


def test_a_row_without_a_token_is_named():
    ids, scores = torch.zeros(3, 1, dtype=torch.long), torch.zeros(3, 4)
    contradiction = Constraints([allow([1]), forbid([1], Span(start=torch.tensor([2, 1, 2])))])
    with pytest.raises(NoTokenLeft, match=r"index 1 in rows \[1\]"):
        contradiction(ids, scores)
    with pytest.raises(NoTokenLeft):
        Constraints([allow([1])])(ids, SuppressTokensLogitsProcessor([1])(ids, scores))


def test_misuse_is_refused():
    with pytest.raises(ValueError, match="count from 0"):
        Span(stop=-1)
    with pytest.raises(ValueError, match="negative"):
        forbid([-1])
    with pytest.raises(ValueError, match="number of rows"):
        Constraints([forbid([1], Span([0, 1], [2, 3, 4]))])
    with pytest.raises(ValueError, match="bounds for 2 rows"):
        Constraints([forbid([1], Span([0, 1]))]).allowed(torch.zeros(3, 1, dtype=torch.long), 4)


@pytest.mark.parametrize("search", [{}, {"do_sample": True}, {"num_beams": 2}])
def test_generate_obeys_them(search):
    torch.manual_seed(0)
    config = GPT2Config(vocab_size=20, n_embd=8, n_layer=1, n_head=1, bos_token_id=None, eos_token_id=None)
    prompts = torch.tensor([[1, 7], [2, 3]])
    rules = [allow([7], Span([0, 2], [1, 3])), allow([8, 9], Span(stop=2, after=[7])), allow([4], Span(stop=[0, 2]))]
    options = {"logits_processor": [Constraints(rules, prompt_length=2)], "max_new_tokens": 5, **search}
    first, second = GPT2LMHeadModel(config).eval().generate(prompts, **options)[:, 2:].tolist()
    assert first[0] == 7 and set(first[1:3]) <= {8, 9}
    assert second[:3] == [4, 4, 7] and set(second[3:]) <= {8, 9}
