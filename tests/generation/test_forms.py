import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from groundflow.config.answers import NUMBER, AnswerSettings
from groundflow.config.endpoint import EndpointExperiment
from groundflow.config.generation import GeneratorExperiment
from groundflow.config.preset import preset_names, read_preset
from groundflow.errors import UserError
from groundflow.generation.coordinates import THOUSANDTHS, Space
from groundflow.generation.forms import Form, Reading
from groundflow.generation.grammar import FreeText
from tests.plain import noise

REFUSED, UNPARSED = "refused", "unparsed"
CALL = '<tool_call>\n{"name": "computer_use", "arguments": {"action": "click", "coordinate": [12, 34]}}\n</tool_call>'


@pytest.mark.parametrize(
    ("settings", "text", "expected"),
    [
        ({}, '```json\n[{"point_2d": [12, 34], "label": "a"}]\n```', (12, 34)),
        ({}, "{'point_2d':[12.5,34]}", (12.5, 34)),
        ({}, '{"point_2d": [12, 34, 56, 78]}', UNPARSED),
        ({}, '{"point_2d": [12, 3…', UNPARSED),
        ({}, "I cannot see it.", UNPARSED),
        ({}, "", UNPARSED),
        ({"answer": "{x} {y}"}, "1234", UNPARSED),
        ({"answer": "{x} {y}"}, "12 3…", UNPARSED),
        ({"answer": "x={x}px y={y}px"}, "max=1px y=2px, or x=3px y=4px", (3, 4)),
        ({"answer": "[{y0}, {x0}, {y1}, {x1}]"}, "[10, 100, 20, 200]", (150, 15)),
        ({"answer": "({x},{y})"}, "(1,2) or (3,4)", (1, 2)),
        ({"answer": "({x},{y})", "reasoning": True}, "Not (1,2). So (3,4)", (3, 4)),
        ({"answer": "({x},{y})"}, "<think>(1,2)</think>(3,4)", (3, 4)),
        ({"answer": "({x},{y})", "reasoning": True}, "<think>(1,2)", UNPARSED),
        ({"answer": "[{x},{y}]", "refusal": "[-1,-1]"}, "[-1, -1]", REFUSED),
        ({"refusal": "[-1,-1]"}, '{"point_2d": [-1,-1]}', REFUSED),
        ({"refusal": "no"}, "I do not know", UNPARSED),
        ({"preset": "qwen2.5-vl"}, CALL, (12, 34)),
        ({"preset": "qwen3-vl"}, CALL, (12, 34)),
        ({"preset": "ui-tars-1.5"}, "Action: click(start_box='<|box_start|>(12,34)<|box_end|>')", (12, 34)),
        ({"preset": "ui-tars-1.5"}, "Thought: (1,2)\nAction: click(start_box='(12,34)')", (12, 34)),
        ({"preset": "gta1"}, "(12,34)", (12, 34)),
        ({"preset": "uground"}, "(12, 34)", (12, 34)),
        ({"preset": "os-atlas"}, "<|object_ref_start|>a<|object_ref_end|><|box_start|>(10,30),(14,38)", (12, 34)),
        ({"preset": "showui"}, "[0.12, 0.34]", (0.12, 0.34)),
    ],
)
def test_what_an_answer_says(settings, text, expected):
    reading, _ = Form(AnswerSettings(**settings)).read(text)
    assert reading == {REFUSED: Reading(None), UNPARSED: Reading(None, text)}.get(expected, Reading(expected))


@given(
    st.lists(st.text("ab (){}[]<>|=:,'\"\n", max_size=6), min_size=3, max_size=3),
    st.tuples(*[st.integers(0, 9999)] * 2),
)
def test_any_form_reads_its_own_answers(texts, point):
    form = f"{texts[0]}{{x}}{texts[1] or ','}{{y}}{texts[2]}"
    text = NUMBER.sub(lambda name: str(point["xy".index(name[1])]), form)
    assert Form(AnswerSettings(answer=form)).read(text)[0].point == point


def test_a_point_off_the_screen_stays_off_it():
    assert THOUSANDTHS.to_pixels((1200, -10), (2000, 100)) == (2400, -1)
    assert Space(1, 1).to_pixels((0.25, 1), (2000, 1000)) == (500, 999.5)


def test_a_free_answers_confidence_rests_on_its_numbers_alone():
    form = Form(AnswerSettings(answer="({x},{y})", reasoning=True))
    grammar = FreeText({0}, 50, form, lambda tokens: bytes(tokens).strip(b"\0").decode())
    assert grammar.read(b"Step 1: (12,34).") is None
    reading, stating = grammar.read(answer := b"Step 1: (12,34).\0")
    assert (reading.point, answer[stating]) == ((12, 34), b"12,34)")


@pytest.mark.parametrize(
    "settings",
    [
        {"answer": "[{x}, {y}]", "coordinates": "fractions"},
        {"answer": "({x0},{y0}),({x1},{y1})", "coordinates": "pixels"},
        {"answer": "[{x},{y}]", "refusal": "[-1,-1]"},
    ],
)
def test_under_a_grammar_every_answer_is_a_click_on_the_screen_or_the_refusal(make_generator, settings):
    generator = make_generator("qwen2_vl", sampling={"temperature": 3}, **settings)
    clicks = generator.ground(noise(230, 120), [f"button {number}" for number in range(40)])
    points = [(click.x, click.y) for click in clicks if click.method != REFUSED]
    assert all(0 <= x < 230 and 0 <= y < 120 for x, y in points) and len(set(points)) > 15
    assert (len(points) < 40) == ("refusal" in settings)


def test_a_free_answer_that_does_not_parse_keeps_its_text(make_generator):
    generator = make_generator("qwen3_5", reasoning=True, max_answer_tokens=5)
    [answer], [click] = generator.answer(noise(64, 64), ["save"]), generator.ground(noise(64, 64), ["save"])
    assert (click.x, click.method) == (None, UNPARSED)
    assert click.unparsed == generator.writer.processor.tokenizer.decode(answer.tokens) + "…"


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_serves_both_kinds_and_asks_for_its_published_prompt(name):
    supplied = dict.fromkeys(read_preset(name).needs, "Find {instruction}")
    GeneratorExperiment(generator="a", preset=name, **supplied).check_supplied()
    EndpointExperiment(endpoint="http://127.0.0.1/v1", model="a", preset=name, **supplied).check_supplied()
    for setting in supplied:
        with pytest.raises(UserError, match=f"needs `{setting}`.* Copy .*(repository|model card)"):
            GeneratorExperiment(generator="a", preset=name).check_supplied()


def test_a_presets_values_are_settings_which_the_user_can_override(tmp_path):
    def keyed(text, **settings):
        (file := tmp_path / "mine.yaml").write_text(text, encoding="utf-8-sig")
        return GeneratorExperiment(generator="a", preset=str(file), **settings).keyed()

    plain = GeneratorExperiment(generator="a", coordinates="pixels").keyed()
    assert keyed("coordinates: pixels") == keyed("coordinates: fractions", coordinates="pixels") == plain
    assert keyed("coordinates: fractions") != plain
    with pytest.raises(ValidationError, match="cannot set `generator`"):
        keyed("generator: b")
    with pytest.raises(ValidationError, match=r"no preset `gta2`.* gta1"):
        GeneratorExperiment(generator="a", preset="gta2")
