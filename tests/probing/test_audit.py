import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from PIL import Image

from groundflow.backbones.folders import model_folder
from groundflow.config.probing import ProberSettings
from groundflow.data.examples import Example, Target
from groundflow.data.jsonl import read_jsonl, write_json, write_jsonl
from groundflow.data.predictions import Prediction
from groundflow.errors import UserError
from groundflow.probing.audit import audit, fit_threshold
from groundflow.probing.judge import Judge, trusted_judge
from groundflow.probing.results import RIGHT, WRONG, ProberAudit, Rate, Verdict, read_audit
from groundflow.probing.trials import draw_trials, target_point
from groundflow.probing.verdicts import judge
from groundflow.probing.views import Spot, marked_view
from tests.plain import noise

SETTINGS = ProberSettings(model="unused", view=(128, 56), audit_examples=16)


@pytest.fixture
def examples(screens):
    return read_jsonl(screens / "examples.jsonl", Example)


def judged(settings, model, screens, out, examples, predictions):
    write_jsonl(out / "examples.jsonl", examples)
    write_jsonl(out / "predictions.jsonl", predictions)
    judge(
        settings, model, out / "audit.json", out / "examples.jsonl", out / "predictions.jsonl", screens / "images", out
    )
    return json.loads((out / "metrics.json").read_text()), read_jsonl(out / "verdicts.jsonl", Verdict)


@given(st.integers(0, 199), st.integers(0, 99))
def test_a_view_has_its_point_in_the_middle_and_unhidden(x, y):
    image = noise(200, 100)
    view = marked_view(image, x, y, (128, 56))
    assert view.getpixel((64, 28)) == image.getpixel((x, y))
    assert view.getpixel((64, 0)) == (255, 0, 0)


def test_wrong_clicks_are_other_elements_near_misses_and_blank_places(screens, examples):
    drawn = draw_trials(examples, screens / "images", 32, seed=0)
    assert [len(trials) for trials in drawn] == [4] * 8
    for trials in drawn:
        [image] = {trial.example.image for trial in trials}
        picture = Image.open(screens / "images" / image)
        for example, clicks in trials:
            assert {kind: example.target.hit(*at) for kind, at in clicks.items()} == {
                k: k in RIGHT for k in RIGHT + WRONG
            }
            assert any(other.target.hit(*clicks["other element"]) for other in examples if other.image == image)
            (x, y), (x0, y0, x1, y1) = clicks["near miss"], example.target.box
            assert max(x0 - x, x - x1, y0 - y, y - y1) <= 24
            x, y = map(int, clicks["nothing"])
            assert len({picture.getpixel((min(x + step, 511), y)) for step in range(12)}) == 1
    assert drawn == draw_trials(examples, screens / "images", 32, seed=0)
    assert drawn != draw_trials(examples, screens / "images", 32, seed=1)


def test_a_lone_target_gets_a_wrong_click_on_something_drawn(tmp_path):
    image = Image.new("RGB", (900, 400), "white")
    image.paste(noise(300, 400), (600, 0))
    image.save(tmp_path / "a.png")
    lone = Example("0", "a.png", None, 900, 400, "save", Target("box", (10, 10, 60, 40)))
    twin = replace(lone, id="1", instruction="Save", target=Target("box", (100, 10, 160, 40)))
    unusable = [replace(lone, id="2", target=None), replace(lone, id="3", target=Target("refusal"))]
    unusable.append(replace(lone, id="4", instruction="anywhere", target=Target("box", (0, 0, 900, 400))))
    [trials] = draw_trials([lone, twin, *unusable[:2]], tmp_path, 10, seed=0)
    assert [trial.clicks["other element"][0] > 600 for trial in trials] == [True, True]
    assert draw_trials(unusable, tmp_path, 10, seed=0) == []


SCORES = st.lists(st.integers(0, 9), min_size=1).map(lambda scores: np.array(scores, float))


@given(SCORES, SCORES)
def test_the_threshold_is_a_best_one(right, wrong):
    def correct(cut):
        return (right >= cut).mean() + (wrong < cut).mean()

    cuts = np.arange(min(*right, *wrong), max(*right, *wrong)) + 0.5
    assert correct(fit_threshold(right, wrong)) == pytest.approx(max(map(correct, cuts), default=1))


def test_a_prober_at_chance_gives_no_verdicts_and_may_not_rerank(tiny_backbone, screens, examples, tmp_path):
    typed = [replace(each, groups={"ui_type": [("text", "icon")[n % 2]]}) for n, each in enumerate(examples)]
    write_jsonl(tmp_path / "examples.jsonl", typed)
    audit(SETTINGS, tiny_backbone("qwen2_5_vl"), tmp_path / "examples.jsonl", screens / "images", tmp_path)
    result = read_audit(tmp_path / "audit.json")
    assert (result.trusted, result.right, result.wrong, result.fit_examples) == (False, 12, 36, 4)
    assert set(result.probes) == {"transcript", "read-back", "yes-no"}
    assert set(result.targets) == {"text", "icon"}
    assert {kind: each.clicks for kind, each in result.accepted.items()} == dict.fromkeys(RIGHT + WRONG, 12)
    metrics, verdicts = judged(SETTINGS, tmp_path / "never loaded", screens, tmp_path, examples, [])
    assert (metrics["auroc"], metrics["verdicts"], verdicts) == (result.auroc, None, [])
    with pytest.raises(UserError, match=r"refused.*no better than chance"):
        trusted_judge(SETTINGS, tmp_path, tmp_path / "audit.json")


def test_too_few_examples_earn_no_trust(screens, examples, tmp_path):
    write_jsonl(tmp_path / "examples.jsonl", examples[:20])
    audit(SETTINGS, tmp_path / "never loaded", tmp_path / "examples.jsonl", screens / "images", tmp_path)
    result = read_audit(tmp_path / "audit.json")
    assert (result.trusted, result.auroc) == (False, None)
    assert "audit_on" in result.reason


def test_verdicts_are_set_against_the_labels(tiny_backbone, screens, examples, tmp_path):
    model, settings = tiny_backbone("qwen2_vl"), SETTINGS.model_copy(update={"probe": "yes-no", "precision": "fp32"})
    examples = [replace(each, instruction="open") for each in examples]  # so that only the views decide
    clicks = {each.id: target_point(each) if n % 2 else (14 * n, 1) for n, each in enumerate(examples[:42])}
    unlabelled = [replace(each, target=None, sha256=None) for each in examples[30:44]]
    for each in unlabelled:  # as if each had a screenshot of its own
        (screens / "images" / f"{each.id}.png").write_bytes((screens / "images" / each.image).read_bytes())
    examples = [*examples[:30], *(replace(each, image=f"{each.id}.png") for each in unlabelled)]

    def score(example, point):
        spot = Spot(screens / "images" / example.image, None, *point, example.instruction)
        return next(Judge(settings, model).spot_scores([spot]))

    scores = {each.id: score(each, clicks[each.id]) for each in examples[:42]}
    levels = np.unique(list(scores.values()))  # equal views tie, and a threshold on a tie would hang on rounding
    threshold = float(levels[len(levels) // 2 - 1 :][:2].mean())
    always, never = Rate(10**6, 1, (1, 1)), Rate(10**6, 0, (0, 0))
    flawless = ProberAudit(
        probe="yes-no",
        trusted=True,
        threshold=threshold,
        accepted={"middle": always, "nothing": never},
        false_label_errors={"nothing": never},
    )
    write_json(tmp_path / "audit.json", flawless)
    predictions = [Prediction(name, *point) for name, point in clicks.items()] + [Prediction(examples[42].id, -1, -1)]
    metrics, verdicts = judged(settings, model, screens, tmp_path, examples, predictions)

    accepted = [value >= threshold for value in scores.values()]
    low, high = metrics["verdicts"].pop("estimate_interval")
    assert low < sum(accepted[30:]) / 14 < high
    assert metrics["verdicts"] == {
        "probed": 42,
        "accepted": sum(accepted),
        "acceptance_rate": pytest.approx(np.mean(accepted)),
        "annotated": 30,
        "agreement": pytest.approx(np.mean([accepted[number] == number % 2 for number in range(30)])),
        "accepted_misses": sum(accepted[0:30:2]),
        "rejected_hits": 15 - sum(accepted[1:30:2]),
        "unannotated": 14,
        "estimated_hit_at_1": pytest.approx(sum(accepted[30:]) / 14),
        "no_estimate": None,
    }
    suspects = {e.id for e in examples[0:30:2] if score(e, target_point(e)) < threshold <= scores[e.id]}
    assert suspects and {verdict.id for verdict in verdicts[: len(suspects)]} == suspects
    assert {verdict.id for verdict in verdicts if verdict.finding == "likely label error"} == suspects

    write_json(tmp_path / "audit.json", replace(flawless, false_label_errors={"nothing": Rate(50, 0.2, (0.1, 0.3))}))
    _, verdicts = judged(settings, model, screens, tmp_path, examples, predictions)
    assert {verdict.finding for verdict in verdicts if verdict.id in suspects} == {"accepted miss"}

    sampled = settings.model_copy(update={"clicks": 5})
    assert judged(sampled, model, screens, tmp_path, examples[:30], predictions)[0]["verdicts"]["probed"] == 5


@pytest.mark.slow
def test_real_weights_earn_trust_with_default_settings_and_doubt_a_wrong_label(screens, examples, tmp_path):
    model = model_folder("HuggingFaceTB/SmolVLM-256M-Instruct")
    settings = ProberSettings(model="unused", audit_examples=16)
    audit(settings, model, screens / "examples.jsonl", screens / "images", tmp_path)
    result = read_audit(tmp_path / "audit.json")
    assert result.trusted and result.auroc >= 0.9

    right, mislabelled, missed = examples[:3]
    clicked = [(right, right), (mislabelled, mislabelled), (missed, right)]
    predictions = [Prediction(each.id, *target_point(at)) for each, at in clicked]
    labels = [right, replace(mislabelled, target=right.target), missed]
    _, (doubted, *others) = judged(settings, model, screens, tmp_path, labels, predictions)
    # An audit of twelve examples cannot show that the label is likelier wrong than the prober.
    assert (doubted.id, doubted.finding) == (mislabelled.id, "accepted miss")
    assert doubted.label_score < result.threshold
    assert [verdict.finding for verdict in others] == [None, None]
